package leveret

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/definitions"
)

// importPause is how long a node of a cluster waits after an import has broken off.
const importPause = time.Second

// loadDefinitions imports the file of the settings, if they name one. A node of a
// cluster needs others for that, so it only reads the file, and returns it for
// importOnceCurrent.
func (c *Config) loadDefinitions(core *broker.Broker) (later []byte, err error) {
	if c.Definitions == "" {
		return nil, nil
	}
	file, err := os.ReadFile(c.Definitions)
	if err != nil {
		return nil, fmt.Errorf("definitions: %w", err)
	}
	if core.Cluster() == nil {
		err = c.importDefinitions(core, file, nil)
	} else {
		later, err = file, definitions.CheckSyntax(file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Definitions, err)
	}
	return later, nil
}

func (c *Config) importDefinitions(core *broker.Broker, file []byte, cancel <-chan struct{}) error {
	report, err := definitions.Import(core, file, definitions.Options{AtStart: true, Cancel: cancel})
	if err == nil {
		report.Log(c.Logger.With("file", c.Definitions))
	}
	return err
}

// importOnceCurrent imports the file when the node hears a majority, unless it stops first.
// A mistake in the file does not stop the node, on which others may depend by then.
func (b *Broker) importOnceCurrent(file []byte) {
	for node, c := b.core.Cluster(), &b.config; ; {
		var retry <-chan time.Time
		changed := node.Changed()
		if node.Current() {
			err := c.importDefinitions(b.core, file, b.stop)
			if err == nil {
				return
			}
			if _, invalid := errors.AsType[definitions.Invalid](err); invalid {
				c.Logger.Error("the definitions were not imported", "file", c.Definitions, "error", err)
				return
			}
			c.Logger.Warn("the definitions were imported in part; will try again", "file", c.Definitions, "error", err)
			changed, retry = nil, time.After(importPause)
		}
		select {
		case <-changed:
		case <-retry:
		case <-b.stop:
			return
		case <-b.core.Failed():
			return
		}
	}
}
