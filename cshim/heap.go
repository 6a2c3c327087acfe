package main

import (
	"runtime"
	"time"

	"github.com/warphsm/warphsm/scheduler"
)

const (
	// The live heap is a few megabytes, so a busy host would have it collected hundreds of times a
	// second, and each time stops all its threads. A run of such collections adds a ballast.
	hurriedGap, hurriedRun = 20 * time.Millisecond, 16
	// Where threads outnumber the cores, a collection holds them up for about 15 ms. Two within this gap add all the ballast.
	crowdedGap  = 500 * time.Millisecond
	ballastStep = 4 << 20
	mostSteps   = 16
)

// ballast is heap that is never touched. It only spaces out the collections.
var ballast [][]byte

// A pace is when the last collection ended, and how many in a row have been hurried.
type pace struct {
	last    time.Time
	hurried int
}

func init() { pace{}.await() }

func (p pace) await() { runtime.AddCleanup(new(*int), pace.collected, p) }

func (p pace) collected() {
	gap, most := time.Since(p.last), min(mostSteps, scheduler.Cores())
	if p.hurried++; gap > hurriedGap {
		p.hurried = 0
	}
	if p.hurried >= hurriedRun {
		ballast = append(ballast, make([]byte, ballastStep))
	}
	for gap < crowdedGap && runtime.GOMAXPROCS(0) > scheduler.Cores() && len(ballast) < most {
		ballast = append(ballast, make([]byte, ballastStep))
	}
	if p.last = time.Now(); len(ballast) < most {
		p.await()
	}
}
