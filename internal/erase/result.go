package erase

// Result is After for work that returns something.
func Result[T any](work func() (T, error)) (result T, err error) {
	After(func() { result, err = work() })
	return result, err
}

// Error is After for work that can fail.
func Error(work func() error) (err error) {
	After(func() { err = work() })
	return err
}
