package api_test

import (
	"bytes"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/password"
)

// addUser makes a user whose password is their name, with a hash that is quick to check.
func (c *client) addUser(name string, tags ...string) *client {
	c.t.Helper()
	c.put(path("users", name), object{"password_hash": password.New(password.SHA256, name).Value, "tags": strings.Join(tags, ",")})
	return c.as(name, name)
}

func (c *client) permit(vhost, user, configure, write, read string) {
	c.t.Helper()
	c.put(path("permissions", vhost, user), object{"configure": configure, "write": write, "read": read})
}

func (c *client) permitAll(vhost, user string) {
	c.t.Helper()
	c.permit(vhost, user, ".*", ".*", ".*")
}

func (c *client) amqpConfig(vhost string) amqp.Config {
	return amqp.Config{Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: c.user, Password: c.password}}}
}

// dial connects over AMQP as the client's user.
func (c *client) dial(vhost string) *brokertest.Conn {
	c.t.Helper()
	return c.broker.DialConfig(c.t, c.amqpConfig(vhost))
}

// connects reports whether the client's user can connect over AMQP.
func (c *client) connects(vhost string) bool {
	conn, err := amqp.DialConfig("amqp://"+c.broker.Addr(), c.amqpConfig(vhost))
	return err == nil && conn.Close() == nil
}

func TestNewPasswordsGetTheSlowHashAndWorkOverBothProtocols(t *testing.T) {
	_, guest := start(t)
	guest.do("PUT", "/api/users/ann", object{"password": "pässword", "tags": "management, team"}).expect(201)
	guest.permitAll("/", "ann")
	var stored password.Hash
	guest.get("/api/users/ann").has(`{"tags": ["management", "team"], "limits": {}}`).into(&stored)
	brokertest.Equal(t, "algorithm", stored.Algorithm, password.Argon2id)

	ann := guest.as("ann", "pässword")
	ann.get("/api/whoami")
	brokertest.Equal(t, "AMQP login", ann.connects("/"), true)
	guest.as("ann", "password").do("GET", "/api/whoami", nil).expect(401)

	// A tool that changes the tags sends the hash back.
	guest.do("PUT", "/api/users/ann", object{"password_hash": stored.Value, "tags": []string{"monitoring"}}).expect(204)
	ann.get("/api/nodes")

	guest.put("/api/users/ann", object{"tags": "monitoring"})
	guest.get("/api/users/ann").has(`{"password_hash": ""}`)
	ann.do("GET", "/api/whoami", nil).expect(401)
	guest.as("ann", "").do("GET", "/api/whoami", nil).expect(401)
}

func TestRabbitMQHashesVerifyAndComeBackUnchanged(t *testing.T) {
	_, guest := start(t)
	// Each is of the password test12. RabbitMQ 4.2.5 accepts them.
	for algorithm, hash := range map[string]string{
		password.SHA256: "KFi5stDLbjHLDmVjd3YkMPv6cNQORMa9/rd1MBOCXJ8DM736",
		password.SHA512: "lwxqNoCJtgziQb2cig8f+snf3qVVFaI2ZOmJ4ZT4oG+XTOfaOWRIpy1d0jGz6SNFfTyZzPCHx24wbevHNYJPOknEx/s=",
		password.MD5:    "uwOlqD2zZGc5qONd2hqjI8nzc04=",
	} {
		guest.put(path("users", algorithm), object{"password_hash": hash, "hashing_algorithm": algorithm, "tags": "management"})
		guest.permitAll("/", algorithm)
		guest.as(algorithm, "test12").get("/api/whoami")
		brokertest.Equal(t, algorithm+" over AMQP", guest.as(algorithm, "test12").connects("/"), true)
		guest.as(algorithm, "test13").do("GET", "/api/whoami", nil).expect(401)
		guest.get(path("users", algorithm)).has(`{"password_hash": "` + hash + `", "hashing_algorithm": "` + algorithm + `"}`)
	}
}

func TestSessionEndsWithItsUserOrPassword(t *testing.T) {
	_, guest := start(t)
	browser, _ := guest.addUser("ann", "administrator").logIn()
	var hash password.Hash
	browser.get("/api/users/ann").into(&hash)
	guest.put("/api/users/ann", object{"password_hash": hash.Value, "tags": "management"})
	browser.get("/api/whoami").has(`{"tags": ["management"]}`)
	browser.do("GET", "/api/users", nil).expect(401, "not_authorised")

	ann := guest.addUser("ann", "management")
	browser.do("GET", "/api/whoami", nil).expect(401, "session has ended")

	browser, _ = ann.logIn()
	guest.delete("/api/users/ann")
	browser.do("GET", "/api/whoami", nil).expect(401, "session has ended")
	guest.addUser("ann", "management")
	browser.do("GET", "/api/whoami", nil).expect(401, "session has ended")

	guest.addUser("app")
	guest.do("POST", "/api/login", object{"username": "app", "password": "app"}).expect(401, "Not management user")
}

func TestFirstUserReplacesGuestAndMayComeFromAnywhere(t *testing.T) {
	b := brokertest.StartOnDisk(t)
	guest := guestOf(t, b)
	guest.put("/api/queues/%2F/kept", object{"durable": true})

	b.Config.DefaultUser, b.Config.DefaultPass, b.Config.DefaultVHost = "root", "secret", "shop"
	b.Restart(t)
	guest.do("GET", "/api/whoami", nil).expect(401)
	root := guest.as("root", "secret").with("Host", "broker.example")
	root.get("/api/users").has(`[{"name": "root", "tags": ["administrator"], "hashing_algorithm": "` + password.Argon2id + `"}]`)
	root.get("/api/queues/%2F/kept")
	brokertest.Equal(t, "root enters its vhost", root.connects("shop"), true)

	// From then on the data counts, not the settings.
	root.put("/api/users/root", object{"password": "changed"})
	b.Restart(t)
	root.do("GET", "/api/whoami", nil).expect(401)
	root.as("root", "changed").get("/api/whoami")
}

func TestFirstUserOfANewNodeMayBeCalledGuest(t *testing.T) {
	b := brokertest.StartLeveret(t, brokertest.Config{DefaultUser: "guest", DefaultPass: "guest", DefaultVHost: "shop"})
	guestOf(t, b).with("Host", "broker.example").get("/api/vhosts").has(`[{"name": "shop"}]`)
}

func TestNoPasswordReachesALogOrAnError(t *testing.T) {
	const secret = "Zq7-hunter2"
	var log brokertest.Log
	b := brokertest.StartLeveret(t, brokertest.Config{
		DefaultUser: "root", DefaultPass: secret + "-root", Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	root := guestOf(t, b).as("root", secret+"-root")
	root.put("/api/users/ann", object{"password": secret, "tags": "management"})

	var said bytes.Buffer
	for _, body := range []string{
		`{"password": ` + secret + `}`, `{"password": "` + secret, `{"password": "` + secret + `" x}`, `"` + secret + `"`,
		`{"password": ["` + secret + `"]}`, `{"password": "` + secret + `", "tags": 1}`, `{"password_hash": "` + secret + `"}`,
		`{"password": "` + secret + `", "password_hash": "AAAA"}`, `{"password": "` + secret + `", "limits": {"nope": 1}}`,
	} {
		said.Write(root.do("PUT", "/api/users/bob", body).expect(400).body)
	}
	said.Write(root.do("POST", "/api/login", object{"username": "root", "password": secret}).expect(401).body)
	said.Write(root.do("GET", "/api/whoami?password="+url.QueryEscape(secret), nil).body)
	// The second has the two the wrong way round.
	for _, c := range []*client{root.as("root", secret), root.as(secret, "root")} {
		said.Write(c.do("GET", "/api/whoami", nil).expect(401).body)
		login, r := b.Login(), b.Socket(t)
		login.StartOk.Response = "\x00" + c.user + "\x00" + c.password
		r.Greet()
		r.Send(&login.StartOk)
		said.WriteString(r.WantConnectionClose(403, "ACCESS_REFUSED").ReplyText)
	}
	brokertest.Equal(t, "AMQP login without a vhost", root.as("ann", secret).connects("/"), false)
	b.Stop(t)

	if !strings.Contains(log.String(), "HTTP login refused") {
		t.Error("no refusal was logged")
	}
	if all := said.String() + log.String(); strings.Contains(all, "Zq7") || strings.Contains(all, "hunter") {
		t.Errorf("the password is in:\n%s", all)
	}
}

func TestUsersCanBeFoundWithoutPermissionsAndDeletedInBulk(t *testing.T) {
	_, guest := start(t)
	guest.addUser("ann")
	guest.addUser("bob")
	guest.permitAll("/", "bob")
	guest.get("/api/users/without-permissions").has(`[{"name": "ann"}]`)
	guest.post("/api/users/bulk-delete", object{"users": []string{"ann", "nobody", "bob"}})
	guest.get("/api/users/").has(`[{"name": "guest"}]`)
	guest.get("/api/permissions").has(`[{"user": "guest", "vhost": "/"}]`)
}

func TestTheLastAdministratorWhoCanLogInStays(t *testing.T) {
	_, guest := start(t)
	guest.put("/api/users/locked", object{"tags": "administrator"}) // with no password
	const refusal = "without user 'guest' no administrator could log in"
	guest.do("DELETE", "/api/users/guest", nil).expect(400, refusal)
	guest.do("PUT", "/api/users/guest", object{"password": "guest", "tags": "monitoring"}).expect(400, refusal)
	guest.do("PUT", "/api/users/guest", object{"tags": "administrator"}).expect(400, refusal)
	guest.do("POST", "/api/definitions", `{"users": [{"name": "guest", "tags": []}]}`).expect(400, refusal)

	ann := guest.addUser("ann", "administrator")
	guest.do("POST", "/api/users/bulk-delete", object{"users": []string{"ann", "guest"}}).expect(400, refusal)
	ann.post("/api/definitions", `{"users": [{"name": "ann", "tags": []}, {"name": "guest", "tags": []}, {"name": "locked", "password": "open"}]}`)
	guest.as("locked", "open").delete("/api/users/guest")
}
