package api

import (
	"context"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	maxFilterLength = 4 << 10
	// filterPatience bounds a listing's use of a pattern.
	filterPatience = 5 * time.Second
)

// newNameFilter returns the test of a listing's name parameter: a part of the
// name, or a regular expression. As in RabbitMQ, case does not count.
func newNameFilter(ctx context.Context, text string, isPattern bool) (func(name string) (bool, error), error) {
	if len(text) > maxFilterLength {
		return nil, badRequest("name is longer than the limit of %d bytes", maxFilterLength)
	}
	if !isPattern {
		part := strings.ToLower(text)
		return func(name string) (bool, error) { return strings.Contains(strings.ToLower(name), part), nil }, nil
	}
	var matches func(string) bool
	part := ""
	if re, err := regexp.Compile("(?i)" + text); err == nil {
		tree, _ := syntax.Parse(re.String(), syntax.Perl) // it has compiled
		matches, part = re.MatchString, strings.ToLower(requiredText(tree))
	} else if p, err := topology.CompilePattern("(?i)" + text); err == nil {
		matches = p.Matches // slower, but it has look-ahead
	} else {
		return nil, badRequest("name: '%s' is not a regular expression", text)
	}
	began, tried := time.Now(), 0
	return func(name string) (bool, error) {
		if !strings.Contains(strings.ToLower(name), part) {
			return false, nil
		}
		if tried++; tried%16 == 0 && (ctx.Err() != nil || time.Since(began) > filterPatience) {
			return false, badRequest("name: the regular expression takes longer than the limit of %s", filterPatience)
		}
		return matches(name), nil
	}, nil
}

// requiredText returns ASCII text that every match holds, the longer the better.
// Looking for it turns most names away many times faster than the expression does.
func requiredText(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		if text := string(re.Rune); utf8.RuneCountInString(text) == len(text) {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if text := requiredText(sub); len(text) >= len(longest) {
				longest = text
			}
		}
	default:
	}
	return longest
}
