package cli

import (
	"errors"

	"github.com/alecthomas/kong"
)

// secret is a flag's value that no error may quote, as kong's own do with one
// that begins with a dash.
type secret string

// Decode takes the next word, whatever it looks like.
func (s *secret) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	text, isText := token.Value.(string)
	if token.IsEOL() || !isText {
		return errors.New("it needs a value")
	}
	*s = secret(text)
	return nil
}
