package brokertest

import "github.com/leveret-mq/leveret"

// Config holds the settings of a broker under test. The addresses and the
// logger are filled in when it starts.
type Config = leveret.Config

func launch(config Config) (server, error) { return leveret.Start(config) }
