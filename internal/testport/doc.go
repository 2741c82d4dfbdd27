// Package testport keeps a loopback port for one test, while others run beside it.
package testport
