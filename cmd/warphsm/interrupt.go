package main

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// Signals are caught only while something needs cleaning up, so "serve" keeps its own handling.
var interrupts struct {
	sync.Mutex
	signals  chan os.Signal
	cleanUps map[*func()]bool
}

// endingSignals leaves out those that the caller has turned off, as nohup does.
var endingSignals = slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}, signal.Ignored)

// onInterrupt makes a signal run cleanUp before it ends the program, until the result is called.
func onInterrupt(cleanUp func()) (cancel func()) {
	interrupts.Lock()
	defer interrupts.Unlock()
	if interrupts.signals == nil {
		interrupts.signals, interrupts.cleanUps = make(chan os.Signal, 1), map[*func()]bool{}
		go exitOnInterrupt()
	}
	signal.Notify(interrupts.signals, endingSignals...)
	interrupts.cleanUps[&cleanUp] = true
	return func() {
		interrupts.Lock()
		defer interrupts.Unlock()
		if delete(interrupts.cleanUps, &cleanUp); len(interrupts.cleanUps) == 0 {
			signal.Stop(interrupts.signals)
		}
	}
}

func exitOnInterrupt() {
	ending := <-interrupts.signals
	signal.Stop(interrupts.signals) // A second signal does not wait for the cleaning.
	interrupts.Lock()
	for cleanUp := range interrupts.cleanUps {
		(*cleanUp)()
	}
	os.Exit(exitSignalled + int(ending.(syscall.Signal)))
}
