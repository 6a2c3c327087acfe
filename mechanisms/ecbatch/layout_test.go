package ecbatch

import (
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
)

func TestLayoutsAreTheKernels(t *testing.T) {
	gputest.SameLayouts(t, "invert.cuh", map[string]any{"GROUP": group})
	gputest.SameLayouts(t, "sm2.cu", map[string]any{
		"GenerateParams": generateParams{}, "AES_KWP": AESKWP, "SM4_KWP": SM4KWP, "SM4_CBC": SM4CBC,
	})
}
