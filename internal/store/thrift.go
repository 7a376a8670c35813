package store

import (
	"encoding/binary"
	"errors"
	"iter"
)

// The types of Thrift's compact protocol that Parquet uses.
const (
	thriftStop   = 0
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftInt16  = 4
	thriftInt32  = 5
	thriftInt64  = 6
	thriftBytes  = 8
	thriftList   = 9
	thriftStruct = 12
)

var errThrift = errors.New("its Thrift is malformed")

// thrift reads Parquet's footers and page headers, which are in Thrift's compact
// protocol. The library's decoder goes by reflection, and takes as long over a day's
// file as its values do. After an error there is nothing more to read.
type thrift struct {
	decoder
	kind byte // of the value that comes next; thriftStop once that has been read
}

func newThrift(b []byte) thrift { return thrift{decoder: decoder{rest: b}, kind: thriftStruct} }

// failure returns nil unless something could not be read.
func (t *thrift) failure() error {
	if t.err != nil {
		return errThrift
	}
	return nil
}

// expect begins to read the next value, which must be of a type in the given range.
func (t *thrift) expect(from, to byte) {
	if t.kind < from || t.kind > to {
		t.fail()
	}
	t.kind = thriftStop
}

func (t *thrift) unsigned() uint64 {
	n, size := binary.Uvarint(t.rest)
	if size <= 0 {
		t.fail()
		return 0
	}
	t.rest = t.rest[size:]
	return n
}

// length reads a count of things that take a byte or more each.
func (t *thrift) length() int {
	n := t.unsigned()
	if n > uint64(len(t.rest)) {
		t.fail()
		return 0
	}
	return int(n)
}

func (t *thrift) int32() int {
	t.expect(thriftInt32, thriftInt32)
	return int(t.int())
}

func (t *thrift) int64() int64 {
	t.expect(thriftInt64, thriftInt64)
	return t.int()
}

// bool reads a field, whose type is its value.
func (t *thrift) bool() bool {
	value := t.kind == thriftTrue
	t.expect(thriftTrue, thriftFalse)
	return value
}

// bytes returns part of what is being read, and no copy.
func (t *thrift) bytes() []byte {
	t.expect(thriftBytes, thriftBytes)
	n := t.length()
	b := t.rest[:n]
	t.rest = t.rest[n:]
	return b
}

// fields yields the id of each field of a struct. It skips a value that the loop does not read.
func (t *thrift) fields() iter.Seq[int] {
	return func(yield func(int) bool) {
		t.expect(thriftStruct, thriftStruct)
		for id := t.nextField(0); id != 0 && yield(id); id = t.nextField(id) {
			t.skip()
		}
	}
}

// nextField returns the id of the field that follows one, or 0 at the struct's end.
func (t *thrift) nextField(previous int) int {
	lead := t.byte()
	t.kind = lead & 0xf
	switch {
	case t.kind == thriftStop:
		return 0
	case lead>>4 == 0:
		return int(t.int())
	}
	return previous + int(lead>>4)
}

// items yields the place of each item of a list. It skips one that the loop does not read.
func (t *thrift) items() iter.Seq[int] {
	return func(yield func(int) bool) {
		kind, n := t.beginList()
		for i := range n {
			t.kind = kind
			if !yield(i) {
				return
			}
			t.skip()
		}
	}
}

func (t *thrift) beginList() (kind byte, n int) {
	const long = 0xf // the length follows
	t.expect(thriftList, thriftList)
	lead := t.byte()
	if lead>>4 == long {
		return lead & 0xf, t.length()
	}
	return lead & 0xf, int(lead >> 4)
}

// skip passes over the next value, unless it has been read.
func (t *thrift) skip() {
	switch t.kind {
	case thriftStop, thriftTrue, thriftFalse:
	case thriftByte:
		t.byte()
	case thriftInt16, thriftInt32, thriftInt64:
		t.unsigned()
	case thriftBytes:
		t.bytes()
	case thriftList:
		kind, n := t.beginList()
		for range n {
			t.kind = kind
			t.skip()
		}
	case thriftStruct:
		for t.nextField(0) != 0 {
			t.skip()
		}
	default:
		t.fail()
	}
	t.kind = thriftStop
}
