package wire

import (
	"slices"
	"strings"
	"testing"
)

func TestReplyTextIsUTF8ThatFitsAShortString(t *testing.T) {
	const prefix = "NOT_FOUND - "
	fits := strings.Repeat("x", MaxShortString-len(prefix))
	for detail, want := range map[string]string{
		"no queue 'q'":                 "no queue 'q'",
		"no exchange '\xff'":           "no exchange '\uFFFD'",
		fits:                           fits,
		fits + "x":                     fits[3:] + "...",
		"x" + strings.Repeat("é", 200): "x" + strings.Repeat("é", 119) + "...",
	} {
		same(t, "text", Errorf(NotFound, "%s", detail).ReplyText(), prefix+want)
	}
}

func TestReachOfAnErrorFollowsItsCode(t *testing.T) {
	spared := []ReplyCode{200, 311, 312, 313, 403, 404, 405, 406}
	for code, name := range replyNames {
		same(t, name, (&Error{Code: code}).ClosesConnection(), !slices.Contains(spared, code))
	}
}
