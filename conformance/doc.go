// Package conformance tests the built library from outside, as its clients see it. It has only
// tests; package harness gives them scratch tokens.
package conformance
