package cli

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
)

// durations has every flag that is a time take days too, as the commands print them.
var durations = kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("time", &text); err != nil {
		return err
	}
	d, err := parseDuration(text)
	target.SetInt(int64(d))
	return err
}))

var leadingDays = regexp.MustCompile(`^\d{1,5}d`)

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(leadingDays.ReplaceAllStringFunc(text, func(days string) string {
		n, _ := strconv.Atoi(days[:len(days)-1]) // they are digits
		return strconv.Itoa(24*n) + "h"
	}))
	if err != nil {
		return 0, fmt.Errorf("%q is not a time such as 500ms, 10s, 1h30m or 7d", text)
	}
	return d, nil
}
