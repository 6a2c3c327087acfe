// Package rescue stops panics, which would end the host program or a server.
package rescue

// With, when deferred, stops a panic and gives its cause to handle, which still sees its stack.
func With(handle func(cause any)) {
	if cause := recover(); cause != nil {
		handle(cause)
	}
}
