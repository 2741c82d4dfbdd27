package topology

import (
	"fmt"
	"sync"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	patternTimeout = 100 * time.Millisecond
	patternMemory  = 256 // names
)

// Pattern is a regular expression in the Perl style that RabbitMQ's users write,
// where look-ahead such as ^(?!amq\.) is common. It is not anchored.
type Pattern struct {
	re *regexp2.Regexp // nil matches everything

	mu     sync.Mutex
	recent map[string]bool
}

// CompilePattern returns the pattern that text spells.
func CompilePattern(text string) (*Pattern, error) {
	if text == ".*" || text == "" {
		return &Pattern{}, nil
	}
	re, err := regexp2.Compile(text, regexp2.RE2)
	if err != nil {
		return nil, fmt.Errorf("'%s' is not a regular expression: %w", text, err)
	}
	re.MatchTimeout = patternTimeout
	return &Pattern{re: re}, nil
}

// Matches reports whether name matches. One that takes too long to tell does not.
func (p *Pattern) Matches(name string) bool {
	if p.re == nil {
		return true
	}
	p.mu.Lock()
	matches, known := p.recent[name]
	p.mu.Unlock()
	if known {
		return matches
	}
	matches, err := p.re.MatchString(name)
	if err != nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recent == nil || len(p.recent) >= patternMemory {
		p.recent = map[string]bool{}
	}
	p.recent[name] = matches
	return matches
}
