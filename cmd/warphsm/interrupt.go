package main

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Signals are caught only while something needs cleaning up, so "serve" keeps its own handling.
var interrupts struct {
	sync.Mutex
	signals  chan os.Signal
	cleanUps map[*func()]bool
}

// onInterrupt makes a signal run cleanUp before it ends the program, until the result is called.
func onInterrupt(cleanUp func()) (cancel func()) {
	interrupts.Lock()
	defer interrupts.Unlock()
	if interrupts.signals == nil {
		interrupts.signals, interrupts.cleanUps = make(chan os.Signal, 1), map[*func()]bool{}
		go exitOnInterrupt()
	}
	signal.Notify(interrupts.signals, os.Interrupt, syscall.SIGTERM)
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
	<-interrupts.signals
	interrupts.Lock()
	for cleanUp := range interrupts.cleanUps {
		(*cleanUp)()
	}
	os.Exit(exitInterrupted)
}
