package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestDefinitionsMoveBetweenBrokersAndVHosts(t *testing.T) {
	from, to := startBroker(t), startBroker(t)
	file := savedAs(t, "in.json", `{"users": [{"name": "ann", "password": "pw", "tags": "administrator"}], "vhosts": [{"name": "中 /%"}],
		"queues": [{"name": "q", "vhost": "中 /%"}, {"name": "s", "vhost": "/", "type": "stream"}]}`)
	wantText(t, from.ok("definitions", "import", file, "--dry-run"), "Nothing was changed", "queue / s to skip")
	from.fails("no vhost", "definitions", "export", "--vhost", "中 /%")
	wantText(t, from.ok("definitions", "import", file), "Loaded: queues 1, users 1, vhosts 1.", "queue / s skipped Leveret has no streams")
	from.fails("bad.json: nothing was imported: line 1", "definitions", "import", savedAs(t, "bad.json", "{,}"))

	t.Setenv("LEVERET_VHOST", "/") // only the flag narrows these commands
	exported := filepath.Join(t.TempDir(), "out.json")
	wantText(t, from.pipe("", "definitions", "export", exported).stderr, `user "ann": RabbitMQ cannot verify`)
	to.ok("definitions", "import", exported)
	one := to.as("ann", "pw").ok("definitions", "export", "--vhost", "中 /%")
	if strings.Contains(one, "password_hash") {
		t.Errorf("the file of one vhost has users:\n%s", one)
	}
	wantText(t, to.pipe(one, "definitions", "import", "-").stderr, "name a vhost")
	wantText(t, to.pipe(one, "definitions", "import", "-", "--vhost", "/").stdout, "Loaded: queues 1.")
	wantText(t, to.ok("queues", "--vhost", "/"), " q ")
}
