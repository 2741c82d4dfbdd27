package console_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func TestAQueueIsDeclaredFilledPurgedAndDeleted(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	ch, p := s.Channel(t), s.asGuest()
	p.visit("/queues")
	p.sees("No queues yet")
	p.click("New queue")
	p.fill("Name", "jobs")
	p.click("Add")
	p.fill("Name", "x-max-length")
	p.fill("Value", "many")
	p.click("Declare")
	p.sees("x-max-length must be a number")
	p.fill("Value", "10")
	p.click("Declare")
	p.sees("x-max-length 10 Argument")

	p.visit("/policies")
	p.click("New policy")
	p.fill("Name", "message-ttl")
	p.fill("Value", "600000")
	p.clickFirst("[name=name]")
	p.press("brief")
	p.fill("Pattern", "^jobs$")
	p.sees("matches the names of 1 queue")
	p.click("Save")
	p.sees("brief is saved")
	p.visit(place("queues", "/", "jobs"))
	p.sees("x-message-ttl 600000 (10 min) Policy brief")

	p.click("Publish")
	p.fill("Body", `{"n": 1}`)
	p.click("Publish")
	p.sees("The message was published")
	bt.Equal(t, "its content type", ch.Take("jobs", `{"n": 1}`).ContentType, "application/json")

	ch.Put("jobs", "a", "b", "c")
	p.click("Purge")
	p.sees("3 messages will be deleted")
	p.press("\r") // The focus starts on Cancel.
	p.lacks("will be deleted")
	ch.WantReady("jobs", 3)
	p.click("Purge")
	p.sees("3 messages will be deleted")
	p.click("Purge")
	p.sees("jobs is purged")
	ch.WantReady("jobs", 0)

	p.click("Delete")
	p.sees("its 1 message will be deleted") // The one that was taken, and not acked.
	p.click("Delete")
	p.sees("No queues yet")
}

func TestALateAnswerLeavesTheNextDialogOpen(t *testing.T) {
	t.Parallel()
	p := newStage(t).asGuest()
	p.visit("/queues")
	ask[bool](p, `((send, held) => !!(window.fetch = async (to, how) => (how?.method === "PUT" && await held, send(to, how))))
		(fetch, new Promise((resolve) => window.release = resolve))`)
	p.click("New queue")
	p.fill("Name", "slow")
	p.click("Declare")
	p.click("Cancel")
	p.click("New queue")
	p.fill("Name", "half typed")
	p.await(`release() || document.querySelector(".toast").textContent.includes("slow")`)
	bt.Equal(t, "what was typed", ask[string](p, `named("input", "Name")[0]?.value ?? ""`), "half typed")
}

func TestUsersVhostsAndDefinitionsAreManaged(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.addUser("ann", "", "")
	hash := s.api("GET", "/users/ann?columns=password_hash", nil)
	p := s.asGuest()

	p.visit("/users")
	p.click("New user")
	p.fill("Name", "ann")
	p.click("Save")
	p.sees("ann exists already")
	p.visit("/users/ann")
	p.click("Edit")
	p.sees("Permission for ann")
	p.fill("Read", "^orders")
	p.click("Save")
	p.sees("^orders")
	p.clickFirst(".page-header .button")
	p.click("monitoring")
	p.fill("Most channels", "7")
	p.click("Save")
	p.sees("ann is saved", "monitoring", "max-channels: 7")
	bt.Equal(t, "the password after a change of tags", s.api("GET", "/users/ann?columns=password_hash", nil), hash)

	definitions, err := json.Marshal(object{
		"vhosts":     []object{{"name": "eu"}},
		"queues":     []object{{"vhost": "eu", "name": "imported", "durable": true}},
		"parameters": []object{{"vhost": "eu", "component": "shovel", "name": "dig", "value": object{}}},
	})
	file := filepath.Join(t.TempDir(), "eu.json")
	bt.Must(t, err)
	bt.Must(t, os.WriteFile(file, definitions, 0o600))
	p.visit("/definitions")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	p.sees("Import eu.json?", "Queues 1", "cannot work here", "dig")
	status, _ := s.call("GET", "/vhosts/eu", nil)
	bt.Equal(t, "the vhost before the import", status, http.StatusNotFound)
	p.click("Import")
	p.sees("eu.json is imported")

	ask[bool](p, `!!(URL.createObjectURL = (file) => ((window.saved = file), "#/definitions"))`)
	p.click("Download")
	p.await("window.saved")
	if saved := ask[string](p, "saved.text()"); !strings.Contains(saved, `"imported"`) {
		t.Errorf("the export lacks the queue: %s", saved)
	}

	s.api("PUT", "/vhost-limits/eu/max-connections", object{"value": 3})
	p.visit("/vhosts")
	p.sees("max-connections: 3")
	p.clickFirst("tbody tr:last-child [aria-label=Edit]")
	p.fill("Most queues", "0")
	p.click("Save")
	p.sees("max-connections: 3 max-queues: 0")
	bt.Equal(t, "the queue type after an edit", s.api("GET", "/vhosts/eu?columns=inherits_queue_type", nil), s.api("GET", "/vhosts/%2F?columns=inherits_queue_type", nil))
	p.click("Delete")
	p.sees("Delete eu?", "with 0 messages")
	bt.Equal(t, "an offer to delete before the name is typed", p.offers("Delete"), false)
	p.fill("Type its name to confirm", "eu")
	p.click("Delete")
	p.sees("eu is deleted")
}

func TestTheKeyboardReachesAQueueAndTheAddressKeepsTheView(t *testing.T) {
	t.Parallel()
	p := newStage(t).withQueues(120).asGuest()
	p.press("gq")
	p.sees("1–50 of 120")
	p.press("f")
	p.press("0011")
	p.sees("11 items")
	p.click("Name")
	p.await(`document.querySelector("td").innerText === "tenant-00119.jobs"`)
	p.do(chromedp.Reload())
	p.sees("11 items")
	p.press("jj\r")
	p.await(`document.title === "tenant-00118.jobs · Leveret"`)

	p.press("/")
	p.press("00042" + kb.Enter)
	p.await(`document.title === "tenant-00042.jobs · Leveret"`)
}
