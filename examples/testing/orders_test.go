package orders_test

import (
	"testing"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestOrderSurvivesARestart(t *testing.T) {
	broker := leverettest.Start(t)
	ctx := t.Context()
	c, err := client.Dial(ctx, broker.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := c.Declare(ctx, client.Queue{Name: "orders"}); err != nil {
		t.Fatal(err)
	}
	if err := c.Publish(ctx, client.Message{Key: "orders", Body: []byte("tea")}); err != nil {
		t.Fatal(err)
	}

	broker.Restart()

	if d, err := c.Get(ctx, "orders"); err != nil || string(d.Body) != "tea" {
		t.Fatalf("got %v, %v", d, err)
	}
}
