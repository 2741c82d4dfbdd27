package amqp

func poll(func() bool) bool { return false }
