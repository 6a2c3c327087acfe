package module

// Memory is that of a caller in another process. An address that the caller has not offered causes a
// panic whose value has the method Addr, as a fault in this process does.
type Memory interface {
	// View returns size bytes. Where the caller expects a result, it gets what is written there.
	View(address, size uint64) []byte
	// Room returns up to size bytes for a result, of which the caller gets as many as Filled says.
	Room(address, size uint64) []byte
	Filled(address, size uint64)
}
