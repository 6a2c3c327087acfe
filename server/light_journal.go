package server

import (
	"encoding/binary"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/light"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// The kinds of record in a light client's journal, in the order in which they are resumed. Each
// begins with a recordHead. Their numbers and forms must last, since an upgrade is a restart.
const (
	// sessionRecord has a handle and flags, and then the token's incarnation.
	sessionRecord = 1 + iota
	// handlesRecord has the whole handles of token objects that the client has seen.
	handlesRecord
	// counterRecord has a handle that no session object has had.
	counterRecord
	// loginRecord has the user and the length of the ticket, and then that and the PIN.
	loginRecord
	// objectRecord has a wire.Recreate.
	objectRecord
)

type recordHead struct{ Slot, First, Second uint64 }

const (
	// counterStep is how far the counter of session objects goes between two records.
	counterStep = 1 << 12
	// maxHandles leaves most of a journal to the other records.
	maxHandles = 1 << 14
)

// A tokenJournal is the records of one token in a light client's journal.
type tokenJournal struct {
	journal *light.Journal
	slot    uint64

	mu       sync.Mutex
	login    light.Place
	sessions map[uint64]*journaledSession
	objects  map[ck.Handle]journaledObject
	wholes   map[ck.Handle]ck.Handle // by number
	// counter gives out the handles of session objects, up to reserved.
	counter, reserved uint64
	counterPlace      light.Place
}

type journaledSession struct {
	place   light.Place
	objects map[ck.Handle]struct{}
}

type journaledObject struct {
	place    light.Place
	session  uint64
	original ck.Handle
	private  bool
}

func newTokenJournal(journal *light.Journal, slot uint64) *tokenJournal {
	return &tokenJournal{
		journal: journal, slot: slot,
		sessions: map[uint64]*journaledSession{}, objects: map[ck.Handle]journaledObject{}, wholes: map[ck.Handle]ck.Handle{},
	}
}

func (j *tokenJournal) put(kind uint32, first, second uint64, tails ...[]byte) light.Place {
	value, _ := binary.Append(make([]byte, 0, 512), binary.NativeEndian, recordHead{j.slot, first, second})
	for _, tail := range tails {
		value = append(value, tail...)
	}
	defer clear(value)
	return j.journal.Put(light.Record{Kind: kind, Value: value}, kind == loginRecord)
}

func (j *tokenJournal) noteSession(handle uint64, flags ck.Flags, incarnation string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sessions[handle] = &journaledSession{place: j.put(sessionRecord, handle, uint64(flags), []byte(incarnation))}
}

// endSession reports whether the session had been noted.
func (j *tokenJournal) endSession(handle uint64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.sessions[handle]
	if s == nil {
		return false
	}
	for object := range s.objects {
		j.dropObject(object)
	}
	j.journal.Delete(&s.place)
	delete(j.sessions, handle)
	return true
}

// noteLogin follows a login, a change of PIN, or with no PIN a logout.
func (j *tokenJournal) noteLogin(v *view, pin []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.journal.Delete(&j.login)
	if user, loggedIn := v.User(); loggedIn && pin != nil {
		ticket := v.Ticket()
		j.login = j.put(loginRecord, uint64(user), uint64(len(ticket)), []byte(ticket), pin)
		return
	}
	for handle, o := range j.objects {
		if o.private {
			j.dropObject(handle)
		}
	}
}

// noteObject keeps a session object's recipe, or forgets the object if it has none.
func (j *tokenJournal) noteObject(v *view, call *wire.Recreate) {
	attrs, _ := ck.ParseTemplate(call.Recipe) // the server has made it
	s, private := call.Session.Session(), attrs.Bool(ck.Private)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.dropObject(s.Handle)
	owner := j.sessions[s.ID]
	if _, loggedIn := v.User(); call.Recipe == nil || owner == nil || private && !loggedIn {
		return
	}
	if owner.objects == nil {
		owner.objects = map[ck.Handle]struct{}{}
	}
	message, _ := proto.Marshal(call) // which fails only for text that is not UTF-8
	owner.objects[s.Handle] = struct{}{}
	j.objects[s.Handle] = journaledObject{j.put(objectRecord, 0, 0, message), s.ID, ck.Handle(call.Original), private}
}

func (j *tokenJournal) object(handle ck.Handle) (o journaledObject, kept bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	o, kept = j.objects[handle]
	return o, kept
}

func (j *tokenJournal) forgetObject(handle ck.Handle) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.dropObject(handle)
}

func (j *tokenJournal) dropObject(handle ck.Handle) {
	if o, kept := j.objects[handle]; kept {
		j.journal.Delete(&o.place)
		delete(j.objects, handle)
		delete(j.sessions[o.session].objects, handle)
	}
}

// noteHandles keeps a number to its object, even if the token is put back to a state that gives it out again.
func (j *tokenJournal) noteHandles(handles ...ck.Handle) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var fresh []byte
	for _, whole := range handles {
		if number := token.Number(whole); number != whole && j.wholes[number] == 0 && len(j.wholes) < maxHandles {
			j.wholes[number], fresh = whole, binary.NativeEndian.AppendUint64(fresh, uint64(whole))
		}
	}
	if fresh != nil {
		j.put(handlesRecord, 0, 0, fresh)
	}
}

func (j *tokenJournal) whole(number ck.Handle) ck.Handle {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.wholes[number]
}

// nextHandle leaves room for a pair. It goes on from where the last server left off.
func (j *tokenJournal) nextHandle() ck.Handle {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.counter += 4; j.counter >= j.reserved {
		j.reserve(j.counter)
	}
	return ck.Handle(j.counter&token.MaxNumber | 1)
}

func (j *tokenJournal) skipTo(counter uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reserve(max(counter, j.counter))
}

func (j *tokenJournal) reserve(counter uint64) {
	old := j.counterPlace
	j.counter, j.reserved = counter, counter+counterStep
	j.counterPlace = j.put(counterRecord, j.reserved, 0)
	j.journal.Delete(&old)
}
