package gpu

import "bytes"

// Layouts lists what this package shares with the kernels, by the kernels' names.
var Layouts = map[string]any{
	"Segment": segment{}, "Table": segment{}.tables[0], "Column": deviceColumn{}, "Column::Span": deviceSpan{},
	"Trace::STAGING_SIZE": stagingSize,
}

// Staged reports whether the first worker's staging memory holds the data.
func Staged(data []byte) bool { return bytes.Contains(current.Load().live()[0].staging.memory, data) }
