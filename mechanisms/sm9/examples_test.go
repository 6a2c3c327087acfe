package sm9

import (
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
)

func TestExamples(t *testing.T) {
	if err := checkExamples(Here); err != nil {
		t.Fatal(err)
	}
	gputest.Use(t, "sm9")
	if err := checkExamples(Anywhere); err != nil {
		t.Fatal(err)
	}
}
