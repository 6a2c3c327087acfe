package module

// Held returns the bytes that a session keeps beside its token's operations, for a server that caps
// its memory.
func (s *Session) Held() int {
	size := 8*cap(s.found) + len(s.wrapped.call.Param) + len(s.wrapped.result)
	for i := range s.operations {
		op := &s.operations[i]
		if size += len(op.signature); op.messages != nil {
			size += len(op.messages.call.Param) + len(op.messages.ownParam) + cap(op.messages.stage)
		}
	}
	return size
}

// Shed ends the session's operations, and drops all that Held counts.
func (s *Session) Shed() {
	s.Cancel(^Kind(0))
	s.wrapped = wrapped{}
	for i := range s.operations {
		s.operations[i].signature = nil
	}
}
