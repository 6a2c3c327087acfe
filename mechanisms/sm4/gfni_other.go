//go:build !amd64 || purego

package sm4

func newVectorEngine(_, _ []byte) engine { return nil }

func vectorLanes() func() laneEngine { return nil }
