package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/scheduler"
)

// A chunk ends at whichever limit it meets first.
const (
	chunkItems = 1 << 15
	chunkBytes = 8 << 20
	// rsaChunkItems is fewer, for results of up to 512 bytes.
	rsaChunkItems = chunkItems / 4
	// latticeChunkItems is for signatures and ciphertexts of up to 4,627 bytes.
	latticeChunkItems = chunkItems / 32
)

// chunksInFlight bounds memory. It lets reading and writing overlap the work, and gives a GPU
// enough cores for decoding and formatting.
var chunksInFlight = min(2+runtime.GOMAXPROCS(0), 12)

// A chunk is a part of a list on its way through a pipeline. Its memory is used again and again.
type chunk struct {
	first   int   // the number of items in earlier chunks
	before  int   // what number gave for the last of those
	offset  int64 // where it ends in the input
	columns []items
	call    mechanisms.Batch
	results []byte // the memory of call.Out
	text    []byte // memory for formatting
	scratch []byte // memory for arrange
	output  []byte // results or text
	fault   error  // of reading it
	done    chan error
}

func (c *chunk) count() int { return c.columns[0].count }

// wipe clears what may have been keys.
func (c *chunk) wipe() {
	clear(c.results[:cap(c.results)])
	clear(c.text[:cap(c.text)])
}

// firstFailure returns the first item whose status is not OK, or -1.
func (c *chunk) firstFailure() int {
	if scheduler.Failures(c.call.Status) == 0 {
		return -1
	}
	return slices.IndexFunc(c.call.Status, func(status batch.Status) bool { return status != batch.OK })
}

// number returns the line of item i, or in a list without lines, its place counted from 1.
func (c *chunk) number(i int) int {
	if lines := c.columns[0].saved.Numbers; lines != nil {
		return lines[i]
	}
	return c.first + i + 1
}

// place names item i for a person.
func (c *chunk) place(i int) string {
	if c.columns[0].saved.Numbers != nil {
		return fmt.Sprint("line ", c.number(i))
	}
	return fmt.Sprint("item ", c.number(i))
}

// A pipeline runs a batch operation over a list of any length.
type pipeline struct {
	cmd *cobra.Command
	// in is the list, and what the words on its progress bar.
	in            *input
	what          string
	key, wrapping *key
	// operation is empty where prepare does all the work.
	operation string
	param     []byte
	// shared holds input columns with one value for all items. They come before those of sources.
	shared []batch.Column
	// sources advance together, and the first sets the pace.
	sources []source
	// arrange, which may be nil, makes the inputs behind those of shared from the columns of the sources.
	arrange func(*chunk) []batch.Column
	// prepare, which may be nil, runs on several chunks at once. Then consume takes each in order.
	prepare, consume func(*chunk) error
	// onTerminal says that the output goes where a bar would be drawn.
	onTerminal bool
}

// A tally is what a pipeline did.
type tally struct {
	Items   int     `json:"items"`
	Seconds float64 `json:"seconds"`
	// OnGPU counts the items that this machine's GPU did.
	OnGPU uint64 `json:"on_gpu"`
}

var (
	errUneven        = errors.New("the files differ in their number of items")
	errReportAndData = usagef("--json reports on standard output, so name a file with -o")
)

func errEmptyList(in *input) error { return fmt.Errorf("the list in %s is empty", in.name) }

func (p *pipeline) run() (tally, error) {
	operation, err := catalog.All.BatchNamed(p.operation)
	if err != nil && p.operation != "" {
		return tally{}, err
	}
	start := time.Now()
	free := make(chan *chunk, chunksInFlight)
	for range chunksInFlight {
		c := &chunk{columns: make([]items, len(p.sources)), done: make(chan error, 1)}
		defer c.wipe()
		free <- c
	}
	group, ctx := errgroup.WithContext(context.Background())
	inTurn := func(from <-chan *chunk, step func(*chunk) error) <-chan *chunk {
		to := make(chan *chunk, chunksInFlight)
		group.Go(func() error {
			pass(ctx, from, to, step)
			return nil
		})
		return to
	}
	chunks := inTurn(free, p.read)
	if checked, ok := p.sources[0].(checkedSource); ok {
		chunks = inTurn(chunks, func(c *chunk) error { return checked.check(&c.columns[0]) })
	}
	for i := 1; i < len(p.sources); i++ {
		chunks = inTurn(chunks, func(c *chunk) error { return p.readAlong(c, i) })
	}
	var total, last int
	chunks = inTurn(chunks, func(c *chunk) error {
		if c.count() > 0 {
			if total == 0 {
				scheduler.Forecast(p.projected(c, c.count()))
			}
			c.first, total = total, total+c.count()
			c.before, last = last, c.number(c.count()-1)
			p.begin(group, operation, c)
		}
		return nil
	})
	group.Go(func() error { return p.drain(chunks, free) })
	if err = group.Wait(); err == nil && total == 0 {
		err = errEmptyList(p.in)
	}
	return tally{total, time.Since(start).Seconds(), scheduler.Counters()["gpu_items"]}, err
}

// projected scales an amount of the first chunk to the whole list. It is not positive if the list's size is unknown.
func (p *pipeline) projected(first *chunk, amount int) int64 {
	return int64(amount) * (p.in.size / max(1, first.offset))
}

// pass does a step that must take the chunks in order, while other steps have other chunks. The last
// chunk is one that is empty or has a fault.
func pass(ctx context.Context, from <-chan *chunk, to chan<- *chunk, step func(*chunk) error) {
	for last := false; !last; {
		select {
		case c := <-from:
			if c.fault == nil {
				c.fault = step(c)
			}
			last = c.fault != nil || c.count() == 0
			to <- c
		case <-ctx.Done():
			return
		}
	}
}

func (p *pipeline) read(c *chunk) error {
	limit := chunkItems
	if p.key != nil && p.key.kind().Type == ck.KeyRSA {
		limit = rsaChunkItems
	} else if p.key != nil && p.key.kind().Set != nil {
		limit = latticeChunkItems
	}
	if err := p.sources[0].read(&c.columns[0], limit); err != nil {
		return err
	}
	c.offset = p.in.offset
	return nil
}

// readAlong reads as many items from a later source as the first has given.
func (p *pipeline) readAlong(c *chunk, i int) error {
	if err := p.sources[i].read(&c.columns[i], max(1, c.count())); err != nil || c.columns[i].count == c.count() {
		return err
	}
	return errUneven
}

// begin leaves a failure to drain, so that the earliest in the list is the one reported.
func (p *pipeline) begin(group *errgroup.Group, operation *mechanisms.BatchOperation, c *chunk) {
	group.Go(func() error {
		c.done <- p.work(operation, c)
		return nil
	})
}

func (p *pipeline) work(operation *mechanisms.BatchOperation, c *chunk) error {
	count := c.count()
	c.call = mechanisms.Batch{Items: count, Param: p.param, In: slices.Clone(p.shared), Status: sized(c.call.Status, count)}
	for i, source := range p.sources {
		if err := source.decode(&c.columns[i]); err != nil {
			return err
		}
		c.call.In = append(c.call.In, c.columns[i].Column)
	}
	if p.operation == "" {
		return p.prepare(c)
	} else if p.arrange != nil {
		c.call.In = append(c.call.In[:len(p.shared)], p.arrange(c)...)
	}
	size, err := operation.LayOut(&c.call)
	if err != nil {
		return err
	}
	c.results = sized(c.results, size)
	for i, rest := 0, c.results; i < len(c.call.Out); i++ {
		last := c.call.Out[i].Span(count - 1)
		c.call.Out[i].Data, rest = rest[:last.Offset+last.Length], rest[last.Offset+last.Length:]
	}
	if err := p.key.runBatch(operation, &c.call, p.wrapping); err != nil || p.prepare == nil {
		return err
	}
	return p.prepare(c)
}

func (p *pipeline) drain(busy <-chan *chunk, free chan<- *chunk) error {
	bar := progressbar.DefaultSilent(-1)
	if !p.onTerminal {
		bar = p.in.newProgress(p.cmd, p.what)
	}
	defer bar.Close()
	for {
		c := <-busy
		if c.fault != nil || c.count() == 0 {
			return c.fault
		} else if err := <-c.done; err != nil {
			return err
		}
		if err := p.consume(c); err != nil {
			return err
		}
		_ = bar.Set64(c.offset)
		free <- c
	}
}

// writeTo runs the pipeline into a file, with the text that format makes of each chunk.
func (p *pipeline) writeTo(output string, mode fs.FileMode, format func(*chunk) ([]byte, error)) (total tally, err error) {
	if output == standardStream && wantsJSON(p.cmd) {
		return total, errReportAndData
	}
	p.onTerminal = output == standardStream && isTerminal(p.cmd.OutOrStdout())
	p.prepare = func(c *chunk) (err error) {
		if c.output, err = format(c); p.onTerminal && !isText(c.output) {
			return errNotText
		}
		return err
	}
	err = writeOutput(p.cmd, output, mode, func(w io.Writer) error {
		var room reservation
		p.consume = func(c *chunk) error {
			if c.first == 0 && output != standardStream {
				room.reserve(w, p.projected(c, len(c.output)))
			}
			defer startFlush(w)
			_, err := w.Write(c.output)
			return err
		}
		total, err = p.run()
		return cmp.Or(err, room.end())
	})
	return total, err
}

// reportTally keeps standard output for the data, if the data went there.
func reportTally(cmd *cobra.Command, output, what string, total tally) error {
	if output == standardStream {
		return nil
	}
	return report(cmd, total, "Wrote %s to %s in %.2f s.", counted(total.Items, what), printable(output), total.Seconds)
}
