package sm9

// The arithmetic leaves copies of keys in its temporaries. These bound how deep they lie for one
// item, on points alone and with GT. Eight items take lanesFactor times as much.
const (
	stackPage   = 8 << 10
	pointStack  = 16 << 10
	towerStack  = 64 << 10
	lanesFactor = 2
)

// deepStack grows the goroutine's stack by size, because a stack that grew later would leave its
// old copy behind unwiped. The function that it returns wipes that much.
func deepStack(size int) (wipe func()) {
	wipeStack(size)
	return func() { wipeStack(size) }
}

//go:noinline
func wipeStack(size int) byte {
	var page [stackPage]byte
	if size > stackPage {
		page[0] = wipeStack(size - stackPage)
	}
	return page[size%stackPage]
}
