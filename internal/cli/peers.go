package cli

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// peerList is the address of each node of a cluster, by name.
type peerList map[string]string

// Decode reads NAME=HOST:PORT items: separated by commas, or as a settings file's list.
func (p *peerList) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("peers")
	if err != nil {
		return err
	}
	items, isList := token.Value.([]any)
	if !isList {
		items = []any{token.Value}
	}
	*p = peerList{}
	for _, item := range items {
		for _, peer := range strings.FieldsFunc(fmt.Sprint(item), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
			name, address, ok := strings.Cut(peer, "=")
			if !ok {
				return fmt.Errorf("%q is not NAME=HOST:PORT", peer)
			}
			if _, twice := (*p)[name]; twice {
				return fmt.Errorf("the node name '%s' is given twice", name)
			}
			(*p)[name] = address
		}
	}
	return nil
}
