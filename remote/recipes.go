package remote

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// recreating is how many objects one call has a server make at a time.
const recreating = 32

// A recipe is what a server needs to make a session object again: the object's attributes, without
// its secret, and the key on the token that it is a copy of. That happens when a call first needs the
// object on a new link, so a failover takes no longer with thousands of them.
type recipe struct {
	handle   ck.Handle
	session  uint64
	original ck.Handle // 0 for a public key or a certificate that was imported
	private  bool
	// on is the link whose server has the object.
	on atomic.Pointer[link]
	// attributes is a flat template.
	attributes atomic.Pointer[[]byte]

	// mu is held while a server makes, changes or destroys the object, so that none gets an earlier state.
	mu sync.Mutex
	// incarnation is empty once the object is gone.
	incarnation string
}

// recipes are those of one view.
type recipes struct {
	byHandle sync.Map // of *recipe; written under mu
	// logouts tells a private object that was made just before a logout from one made after it.
	logouts atomic.Uint64

	mu sync.Mutex
	// bySession has an entry for each session with objects on the server, even if none has a recipe.
	bySession   map[uint64]map[*recipe]struct{}
	incarnation string
	// complete is a link that is known to have all the objects.
	complete *link
}

func (rs *recipes) find(handle ck.Handle) *recipe {
	if token.OnToken(handle) {
		return nil
	}
	found, _ := rs.byHandle.Load(handle)
	r, _ := found.(*recipe)
	return r
}

// add notes that a session has made objects on l, and keeps r if the reply has a recipe for it.
// logouts is the count from before the call.
func (rs *recipes) add(r *recipe, l *link, reply *wire.Reply, logouts uint64) {
	rs.see(reply.Incarnation)
	attrs, err := ck.ParseTemplate(reply.Recipe)
	r.private, r.incarnation = attrs.Bool(ck.Private), reply.Incarnation
	r.attributes.Store(&reply.Recipe)
	r.on.Store(l)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.bySession[r.session] == nil {
		rs.bySession[r.session] = map[*recipe]struct{}{}
	}
	if err != nil || len(attrs) == 0 || r.private && logouts != rs.logouts.Load() {
		return
	}
	rs.bySession[r.session][r] = struct{}{}
	if rs.byHandle.Store(r.handle, r); rs.complete != l {
		rs.complete = nil
	}
}

// see drops every recipe when a server names another incarnation. Its name alone would not do, since
// a file that is put back brings back its name, and not its session objects.
func (rs *recipes) see(incarnation string) {
	rs.mu.Lock()
	var ended []*recipe
	if incarnation != "" && incarnation != rs.incarnation {
		rs.incarnation, ended = incarnation, rs.list(func(*recipe) bool { return true })
	}
	rs.mu.Unlock()
	rs.dropAll(ended)
}

func (rs *recipes) endLogin() {
	rs.mu.Lock()
	rs.logouts.Add(1)
	ended := rs.list(func(r *recipe) bool { return r.private })
	rs.mu.Unlock()
	rs.dropAll(ended)
}

// endSession reports whether the session had objects on a server.
func (rs *recipes) endSession(id uint64) bool {
	rs.mu.Lock()
	own, had := rs.bySession[id]
	delete(rs.bySession, id)
	rs.mu.Unlock()
	rs.dropAll(slices.Collect(maps.Keys(own)))
	return had
}

// list needs the lock.
func (rs *recipes) list(which func(*recipe) bool) (found []*recipe) {
	for _, value := range rs.byHandle.Range {
		if r := value.(*recipe); which(r) {
			found = append(found, r)
		}
	}
	return found
}

// dropAll waits for any server that is making one of them, so that what the caller sends next ends it.
func (rs *recipes) dropAll(ended []*recipe) {
	for _, r := range ended {
		r.mu.Lock()
		rs.drop(r)
		r.mu.Unlock()
	}
}

// drop needs the recipe's lock.
func (rs *recipes) drop(r *recipe) {
	r.incarnation = ""
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byHandle.CompareAndDelete(r.handle, r)
	delete(rs.bySession[r.session], r)
}

// missing returns the handles of the objects that l lacks, and that a search may find.
func (rs *recipes) missing(l *link, template ck.Template) (handles []ck.Handle) {
	var terms [][]byte
	for _, attr := range template {
		if attr.Type == ck.ID || attr.Type == ck.Label || attr.Type == ck.ClassAttr {
			terms = append(terms, ck.Template{attr}.Flatten())
		}
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.complete == l || template.Bool(ck.Token) {
		return nil
	}
	absent := rs.list(func(r *recipe) bool { return r.on.Load() != l })
	if absent == nil {
		rs.complete = l
	}
	for _, r := range absent {
		if !slices.ContainsFunc(terms, func(term []byte) bool { return !bytes.Contains(*r.attributes.Load(), term) }) {
			handles = append(handles, r.handle)
		}
	}
	return handles
}

// provide sees that l has those of the objects that have a recipe. Of one that is gone, or that needs a
// login to be copied, the call that follows says that there is no such object.
func (v *view) provide(l *link, handles []ck.Handle) error {
	var group *errgroup.Group
	var failed context.Context
	for _, handle := range handles {
		r := v.recipes.find(handle)
		if r == nil || r.on.Load() == l {
			continue
		}
		if group == nil {
			group, failed = errgroup.WithContext(context.Background())
			group.SetLimit(recreating)
		} else if failed.Err() != nil {
			break
		}
		group.Go(func() error { return guarded(func() error { return v.withRecipe(l, r, func() error { return nil }) }) })
	}
	if group == nil {
		return nil
	}
	return group.Wait()
}

// withRecipe has l make the object if it must, and then runs call under the recipe's lock.
func (v *view) withRecipe(l *link, r *recipe, call func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.incarnation != "" && r.on.Load() != l {
		if err := v.recreate(l, r); err != nil {
			return err
		}
	}
	return call()
}

func (v *view) recreate(l *link, r *recipe) error {
	m := message{request: &wire.Request{Call: &wire.Request_Recreate{Recreate: &wire.Recreate{
		Session: wire.NewSession(token.Session{ID: r.session, Handle: r.handle}),
		Recipe:  *r.attributes.Load(), Incarnation: r.incarnation, Original: uint64(r.original),
	}}}}
	switch err := v.exchange(l, &m); ck.Code(err) {
	case 0:
		if !slices.Equal(m.reply.Numbers, []uint64{uint64(r.handle)}) {
			v.recipes.drop(r)
			return errBadAnswer
		}
		v.recipes.update(r, m.reply)
		r.on.Store(l)
	case ck.ObjectHandleInvalid:
		logging.Warn("a session object did not survive a change of server", "object", r.handle, "error", err)
		v.recipes.drop(r)
	case ck.UserNotLoggedIn, ck.FunctionNotSupported: // the second is from a server of release 0.1.0
	default:
		return err
	}
	return nil
}

// update takes the recipe from a call that has succeeded. It needs the recipe's lock.
func (rs *recipes) update(r *recipe, reply *wire.Reply) {
	if reply.Recipe == nil {
		rs.drop(r)
	} else {
		r.attributes.Store(&reply.Recipe)
	}
}
