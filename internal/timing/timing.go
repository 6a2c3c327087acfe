// Package timing looks for a dependence of running time on a secret, as Reparaz, Balasch and
// Verbauwhede do in "Dude, is my code constant time?": it times one fixed secret against random
// ones, in random order, and compares the two samples with Welch's t-test.
package timing

import (
	"crypto/rand"
	"math"
	mathrand "math/rand/v2"
	"slices"
	"time"
)

// Threshold is the t above which a difference is no chance: about once in 150,000 tests it is.
const Threshold = 4.5

// A Subject is code that handles a secret of 32 bytes.
type Subject struct {
	// Prepare makes Run's input, of one length, from a secret. It is not timed.
	Prepare func(secret []byte) []byte
	Run     func(input []byte)
}

// Samples are times in nanoseconds: with the fixed secret, and with random ones.
type Samples [2][]float64

// fixedSecret is mostly zeros, where shortcuts in windows and carries would show.
var fixedSecret = [32]byte{12: 1, 31: 0x80}

// Measure adds count samples. All inputs are ready before the first is timed, and lie in one block
// of memory, so that nothing but their values tells the classes apart.
func (s *Samples) Measure(subject Subject, count int) {
	var inputs []byte
	classes, times := make([]int, count), make([]time.Duration, count)
	for i := range classes {
		secret := fixedSecret
		if classes[i] = mathrand.IntN(2); classes[i] == 1 {
			rand.Read(secret[:])
			secret[0] >>= 1 // below the order of every curve
		}
		inputs = append(inputs, subject.Prepare(secret[:])...)
	}
	size := len(inputs) / count
	// The last input's class has just been in the caches.
	subject.Run(inputs[:size])
	for i := range times {
		input := inputs[i*size:][:size]
		start := time.Now()
		subject.Run(input)
		times[i] = time.Since(start)
	}
	for i := 1; i < count; i++ {
		s[classes[i]] = append(s[classes[i]], float64(times[i]))
	}
}

// T returns the largest magnitude of t, over the fastest half, the fastest 90% and the fastest 99%
// of all samples. Interrupts make the slowest ones, and would drown a small leak.
func (s *Samples) T() (largest float64) {
	all := slices.Sorted(slices.Values(slices.Concat(s[0], s[1])))
	for _, percent := range []int{50, 90, 99} {
		limit := all[len(all)*percent/100]
		fixed, fixedVariance := meanUpTo(s[0], limit)
		random, randomVariance := meanUpTo(s[1], limit)
		largest = max(largest, math.Abs(fixed-random)/math.Sqrt(fixedVariance+randomVariance))
	}
	return largest
}

// meanUpTo returns the mean of the values, with those above limit taken as limit, and the
// variance of that mean.
func meanUpTo(values []float64, limit float64) (mean, variance float64) {
	n := float64(len(values))
	for _, x := range values {
		mean += min(x, limit) / n
	}
	for _, x := range values {
		variance += (min(x, limit) - mean) * (min(x, limit) - mean) / (n - 1) / n
	}
	return mean, variance
}
