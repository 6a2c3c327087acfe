package sm9

import "testing"

func TestExamples(t *testing.T) {
	if err := checkExamples(Here); err != nil {
		t.Fatal(err)
	}
}
