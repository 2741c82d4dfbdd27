package cli

import "github.com/leveret-mq/leveret/internal/version"

type versionCmd struct {
	JSON bool `help:"Print JSON, for scripts."`
}

// Help gives examples.
func (*versionCmd) Help() string {
	return `It describes this binary. 'leveret status' has the version of a running broker.

Examples:

  leveret version
  leveret version --json`
}

// Run prints the build.
func (c *versionCmd) Run(s *streams) error {
	b, out := version.This(), &output{streams: s}
	if c.JSON {
		return out.printJSON(b)
	}
	out.say("leveret %s", b.Version)
	return out.fields("Commit", b.Commit+when(b.Modified, ", with changes"), "Committed", b.CommitTime, "Built with", b.Go, "Platform", b.OS+"/"+b.Arch)
}
