package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// restartRabbitMQ runs the restart command and waits until the broker answers.
// The trial has its process and start-up time if there is a pid file.
func (c *comparison) restartRabbitMQ(ctx context.Context) (t trial, err error) {
	// A file and not a pipe, which the broker could inherit and hold open.
	log, err := os.Create(filepath.Join(c.scratch, "restart.log"))
	if err != nil {
		return t, err
	}
	defer log.Close()
	restart := exec.CommandContext(ctx, "sh", "-c", c.RabbitMQRestart)
	restart.Stdout, restart.Stderr = log, log
	if err := restart.Run(); err != nil {
		output, _ := os.ReadFile(log.Name())
		return t, fmt.Errorf("--rabbitmq-restart: %w\n%s", err, output)
	}
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err = connect(ctx, c.RabbitMQ); err == nil {
			break
		}
		if ctx.Err() != nil || time.Since(began) > startPatience {
			return t, fmt.Errorf("after --rabbitmq-restart: %w", err)
		}
	}
	if c.RabbitMQPIDFile == "" {
		return t, nil
	}
	text, err := os.ReadFile(c.RabbitMQPIDFile)
	if err == nil {
		t.pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err == nil {
		t.start, err = processAge(t.pid)
	}
	if err != nil {
		return t, fmt.Errorf("--rabbitmq-pid-file: %w", err)
	}
	return t, nil
}
