package wire

import (
	"errors"
	"fmt"
	"iter"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/warphsm/warphsm/ck"
)

// A frame is a Requests or a Replies message, and an entry is one Request or Reply in it. Protobuf
// writes a repeated field as its elements end to end, so each entry is encoded once, by whoever
// makes it, and a frame is just a list of them. The data field is written and read in place.
const (
	entryField protowire.Number = 1
	bulkField  protowire.Number = 4
	dataField  protowire.Number = 15

	// MaxEntries is the most entries in a frame.
	MaxEntries = 1024
	// maxParts and maxBulkFields bound the attributes, columns and keys of one Request.
	maxParts      = 4096
	maxBulkFields = 256 << 10
)

// EntrySize returns the length of an entry that has m's fields and dataLength bytes of data.
func EntrySize(m proto.Message, dataLength int) int {
	return protowire.SizeTag(entryField) + protowire.SizeBytes(proto.Size(m)+dataSize(dataLength))
}

func dataSize(length int) int { return protowire.SizeTag(dataField) + protowire.SizeBytes(length) }

// WriteEntry encodes m, whose own data field must be empty, into the EntrySize bytes of entry. It
// returns the part of entry that is left for the data. m must not have changed since EntrySize.
func WriteEntry(entry []byte, m proto.Message, dataLength int) (data []byte, err error) {
	sized := proto.MarshalOptions{UseCachedSize: true}
	head := protowire.AppendTag(entry[:0], entryField, protowire.BytesType)
	head = protowire.AppendVarint(head, uint64(sized.Size(m)+dataSize(dataLength)))
	if head, err = sized.MarshalAppend(head, m); err != nil {
		return nil, err
	}
	head = protowire.AppendTag(head, dataField, protowire.BytesType)
	head = protowire.AppendVarint(head, uint64(dataLength))
	return entry[len(head):], nil
}

// An Entry is a Request or a Reply that is not yet decoded. Its bytes are the frame's.
type Entry struct {
	// Data is the data field, and before and after are the fields on either side of it.
	Data, before, after []byte
}

// Size returns about the length of the entry in its frame.
func (e *Entry) Size() int { return len(e.before) + len(e.Data) + len(e.after) }

// CheckParts refuses a Request that would grow out of proportion when decoded: two bytes on the wire
// make an empty attribute of a hundred.
func (e *Entry) CheckParts() error {
	if len(e.before)+len(e.after) <= maxParts {
		return nil
	}
	parts, bulk := 0, 0
	for _, fields := range [][]byte{e.before, e.after} {
		for number, call := range eachField(fields) {
			for range eachField(call) {
				parts++
			}
			if number == bulkField {
				bulk += len(call)
			}
		}
	}
	if parts > maxParts || bulk > maxBulkFields {
		return ck.ArgumentsBad.Errorf("a request may have %d attributes, or %d bytes of keys and parameter", maxParts, maxBulkFields)
	}
	return nil
}

// eachField yields the fields of a message, as far as it is well formed, with their bytes if any.
func eachField(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeField(message)
			if n < 0 || !yield(number, fieldBytes(message, kind)) {
				return
			}
			message = message[n:]
		}
	}
}

// fieldBytes returns the value of the well-formed field at the start of message, if it is bytes.
func fieldBytes(message []byte, kind protowire.Type) []byte {
	if kind != protowire.BytesType {
		return nil
	}
	_, _, tag := protowire.ConsumeTag(message)
	value, _ := protowire.ConsumeBytes(message[tag:])
	return value[:len(value):len(value)]
}

// Decode copies everything but the data into the empty message m.
func (e *Entry) Decode(m proto.Message) error {
	merge := proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}
	if err := merge.Unmarshal(e.before, m); err != nil || len(e.after) == 0 {
		return err
	}
	return merge.Unmarshal(e.after, m)
}

// Wipe overwrites the entry in its frame.
func (e *Entry) Wipe() {
	clear(e.before)
	clear(e.Data)
	clear(e.after)
}

// Split appends the entries of a frame to entries.
func Split(entries []Entry, frame []byte) ([]Entry, error) {
	for count := 0; len(frame) > 0; {
		body, _, rest, err := nextField(frame, entryField)
		if err != nil {
			return nil, err
		}
		if body == nil {
			break
		}
		if count++; count > MaxEntries {
			return nil, fmt.Errorf("a message holds more than %d entries", MaxEntries)
		}
		entry, err := splitEntry(body)
		if err != nil {
			return nil, err
		}
		entries, frame = append(entries, entry), rest
	}
	return entries, nil
}

func splitEntry(body []byte) (entry Entry, err error) {
	if entry.Data, entry.before, entry.after, err = nextField(body, dataField); err != nil {
		return entry, err
	}
	again, _, _, err := nextField(entry.after, dataField)
	if again != nil {
		return entry, errors.New("an entry has its data twice")
	}
	return entry, err
}

// nextField finds the first field of bytes with that number. The value is nil if there is none.
func nextField(message []byte, want protowire.Number) (value, before, after []byte, err error) {
	for at := 0; at < len(message); {
		number, kind, n := protowire.ConsumeField(message[at:])
		if n < 0 {
			return nil, nil, nil, protowire.ParseError(n)
		}
		if number == want && kind == protowire.BytesType {
			return fieldBytes(message[at:], kind), message[:at], message[at+n:], nil
		}
		at += n
	}
	return nil, message, nil, nil
}

// Codec is gRPC's protobuf codec, except that it passes frames through. It sends a mem.BufferSlice
// of entries, and receives into a *mem.BufferSlice, or in one piece into a *mem.Buffer. The receiver
// must free either.
type Codec struct{}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return grpcproto.Name }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	if entries, ok := v.(mem.BufferSlice); ok {
		return entries, nil
	}
	return encoding.GetCodecV2(grpcproto.Name).Marshal(v)
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch frame := v.(type) {
	case *mem.Buffer:
		*frame = data.MaterializeToBuffer(Buffers)
	case *mem.BufferSlice:
		data.Ref()
		*frame = data
	default:
		return encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, v)
	}
	return nil
}
