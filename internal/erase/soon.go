package erase

import (
	"sync/atomic"
	"time"
)

// A client that logs in for each operation would spend most of its time in Garbage. So from its login
// number Repeated, if that lasts less than Brief, the wiping waits for Delay, in which the next may come.
const (
	Repeated = 3
	Brief    = 100 * time.Millisecond
	Delay    = time.Second
)

var garbageDue atomic.Bool

// GarbageSoon has Garbage run within Delay.
func GarbageSoon() {
	if garbageDue.CompareAndSwap(false, true) {
		Timed(func() {
			time.AfterFunc(Delay, func() {
				garbageDue.Store(false)
				Garbage()
			})
		})
	}
}
