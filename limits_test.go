package leveret_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
)

func TestASettingMayReachItsBoundAndNotPassIt(t *testing.T) {
	const tenYears = 3650 * 24 * time.Hour
	clustered := func(secret int) leveret.Config {
		return leveret.Config{Cluster: leveret.Cluster{Node: "n", Peers: map[string]string{"n": "127.0.0.1:0"}, Secret: strings.Repeat("s", secret)}}
	}
	for setting, configs := range map[string][2]leveret.Config{
		"max-message-size": {{MaxMessageSize: 512 << 20}, {MaxMessageSize: 512<<20 + 1}},
		"memory-budget":    {{MemoryBudget: 1 << 20}, {MemoryBudget: 1<<20 - 1}},
		"memory-limit":     {{MemoryLimit: 16 << 20}, {MemoryLimit: 16<<20 - 1}},
		"lost-max-age":     {{LostMaxAge: tenYears}, {LostMaxAge: tenYears + 1}},
		"cluster-secret":   {clustered(16), clustered(15)},
	} {
		for past, config := range configs {
			config.InMemory, config.AMQPAddr, config.HTTPAddr = true, leveret.Off, leveret.Off
			b, err := leveret.Start(config)
			if err == nil {
				err = b.Close()
			}
			if past == 0 && err != nil || past == 1 && (err == nil || !strings.Contains(err.Error(), setting)) {
				t.Errorf("%s, %d past its bound: %v", setting, past, err)
			}
		}
	}
}
