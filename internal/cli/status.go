package cli

import "context"

type statusCmd struct {
	remote
}

// Run prints the overview.
func (*statusCmd) Run(ctx context.Context, api *client, out *output) error {
	return show(ctx, api, out, route("overview"), func(o struct {
		Node string `json:"node"`
	},
	) error {
		return out.fields("Node", o.Node)
	})
}
