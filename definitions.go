package leveret

import (
	"fmt"
	"os"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/definitions"
)

// loadDefinitions imports the file of the settings, if they name one.
func (c *Config) loadDefinitions(core *broker.Broker) error {
	if c.Definitions == "" {
		return nil
	}
	file, err := os.ReadFile(c.Definitions)
	if err != nil {
		return fmt.Errorf("definitions: %w", err)
	}
	report, err := definitions.Import(core, file, definitions.Options{AtStart: true})
	if err != nil {
		return fmt.Errorf("%s: %w", c.Definitions, err)
	}
	report.Log(c.Logger.With("file", c.Definitions))
	return nil
}
