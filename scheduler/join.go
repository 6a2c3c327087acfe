package scheduler

import (
	"bytes"

	"github.com/warphsm/warphsm/internal/batch"
)

// A Batch is items under keys, which the scheduler only tells apart.
type Batch[Key comparable] struct {
	Items int
	Keys  []Key
	// KeyIndex gives each item's place in Keys. Without it, there is at most one key.
	KeyIndex []uint32
	In, Out  []batch.Column
	Status   []batch.Status
}

// Memory lends the buffers of a merged batch.
type Memory interface {
	Get(length int) *[]byte
	Put(buffer *[]byte)
}

// joined is a batch that holds the items of its parts.
type joined[Key comparable] struct {
	Batch[Key]
	parts   []entry[*Batch[Key]]
	memory  Memory
	buffers []*[]byte
}

func (j *joined[Key]) join() {
	for i := range j.parts {
		j.Items += j.parts[i].items
	}
	j.joinKeys()
	first := j.parts[0].batch
	j.In, j.Out, j.Status = make([]batch.Column, len(first.In)), make([]batch.Column, len(first.Out)), j.get(j.Items)
	for c := range j.In {
		j.In[c] = j.joinInput(c)
	}
	for c := range j.Out {
		j.Out[c] = j.layOut(func(b *Batch[Key]) *batch.Column { return &b.Out[c] })
	}
}

// joinKeys lists each key once. With only one there is no index, which verification runs faster on.
func (j *joined[Key]) joinKeys() {
	places := map[Key]uint32{}
	for i := range j.parts {
		for _, key := range j.parts[i].batch.Keys {
			if last := len(j.Keys) - 1; last >= 0 && key == j.Keys[last] {
				continue // which is quicker than the map
			}
			if _, listed := places[key]; !listed {
				places[key] = uint32(len(j.Keys))
				j.Keys = append(j.Keys, key)
			}
		}
	}
	if len(j.Keys) <= 1 {
		return
	}
	j.KeyIndex = make([]uint32, 0, j.Items)
	for i := range j.parts {
		b := j.parts[i].batch
		place := places[b.Keys[0]]
		for item := range b.Items {
			if b.KeyIndex != nil {
				place = places[b.Keys[b.KeyIndex[item]]]
			}
			j.KeyIndex = append(j.KeyIndex, place)
		}
	}
}

// joinInput keeps a column shared if all parts share one value.
func (j *joined[Key]) joinInput(c int) batch.Column {
	first, shared := &j.parts[0].batch.In[c], true
	for i := 0; shared && i < len(j.parts); i++ {
		column := &j.parts[i].batch.In[c]
		shared = column.Spans == nil && column.Stride == 0 && bytes.Equal(column.At(0), first.At(0))
	}
	if shared {
		return *first
	}
	column := j.layOut(func(b *Batch[Key]) *batch.Column { return &b.In[c] })
	data := column.Data[:0]
	for i := range j.parts {
		data = batch.AppendPacked(data, &j.parts[i].batch.In[c], j.parts[i].items)
	}
	return column
}

// layOut returns a column with room for one of each part's, end to end. It is ragged only if it must be.
func (j *joined[Key]) layOut(of func(*Batch[Key]) *batch.Column) batch.Column {
	width, fixed := of(j.parts[0].batch).Width, true
	for i := 0; fixed && i < len(j.parts); i++ {
		column := of(j.parts[i].batch)
		fixed = column.Spans == nil && column.Width == width
	}
	if fixed {
		return batch.Fixed(j.get(j.Items*width), width)
	}
	spans, offset := make([]batch.Span, 0, j.Items), 0
	for i := range j.parts {
		column := of(j.parts[i].batch)
		for item := range j.parts[i].items {
			length := column.Span(item).Length
			spans, offset = append(spans, batch.Span{Offset: offset, Length: length}), offset+length
		}
	}
	return batch.Ragged(j.get(offset), spans)
}

// scatter gives each part its outputs and statuses.
func (j *joined[Key]) scatter() {
	for c := range j.Out {
		data := j.Out[c].Data
		for i := range j.parts {
			data = batch.Unpack(&j.parts[i].batch.Out[c], j.parts[i].items, data)
		}
	}
	status := j.Status
	for i := range j.parts {
		status = status[copy(j.parts[i].batch.Status[:j.parts[i].items], status):]
	}
}

func (j *joined[Key]) get(length int) []byte {
	j.buffers = append(j.buffers, j.memory.Get(length))
	return (*j.buffers[len(j.buffers)-1])[:length:length]
}

func (j *joined[Key]) free() {
	for _, buffer := range j.buffers {
		j.memory.Put(buffer)
	}
}
