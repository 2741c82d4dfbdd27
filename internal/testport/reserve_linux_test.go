package testport_test

import (
	"net"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/testport"
)

func TestAReservedAddressIsGivenOnlyToWhoeverNamesIt(t *testing.T) {
	listen := func(address string) string {
		l, err := net.Listen("tcp", address)
		bt.Must(t, err)
		bt.Must(t, l.Close())
		return l.Addr().String()
	}
	reserved := map[string]bool{}
	for range 50 {
		address := testport.Reserve(t)
		reserved[address] = true
		listen(address)
		listen(address) // as after a restart
	}
	for range 2000 { // By chance, about a dozen would be among them.
		if address := listen("127.0.0.1:0"); reserved[address] {
			t.Fatalf("%s was reserved, and has been given out", address)
		}
	}
}

func TestAReservedAddressCanBeUsedWhileProcessesAreStarted(t *testing.T) {
	bt.KeepStartingProcesses(t)
	for range 500 {
		l, err := net.Listen("tcp", testport.Reserve(t))
		bt.Must(t, err)
		bt.Must(t, l.Close())
	}
}
