package module

import "github.com/warphsm/warphsm/ck"

var errNoSearch = ck.OperationNotInitialized.Errorf("no search is running")

// FindInit starts a search.
func (s *Session) FindInit(template ck.Template) error {
	if s.searching {
		return ck.OperationActive.Errorf("a search is running")
	}
	found, err := s.Slot.Token.Find(template)
	s.found, s.searching = s.spareSunPKCS11(template, found), err == nil
	return err
}

// FindNext moves the next results into out, and returns how many.
func (s *Session) FindNext(out []uint64) (int, error) {
	if !s.searching {
		return 0, errNoSearch
	}
	n := min(len(out), len(s.found))
	for i, handle := range s.found[:n] {
		out[i] = uint64(handle)
	}
	s.found = s.found[n:]
	return n, nil
}

// FindFinal ends the search.
func (s *Session) FindFinal() error {
	if !s.searching {
		return errNoSearch
	}
	s.searching, s.found = false, nil
	return nil
}
