package hsm

import "fmt"

// A data message is a u32 number, a u16 count and that many packets:
//
//	snapshot  'S' | u16 topic id | u8 size, topic | u8 n | n x i32 | u16 size, trailer
//	trailer   u16 multiplier | u8 precision | names that we do not need
//	update    'U' | u16 topic id | u8 n | n x i32
//	lite      'L' | u16 topic id | i32 last price
const (
	packetSnapshot = 'S'
	packetUpdate   = 'U'
	packetLite     = 'L'

	valueSize = 4
)

// Decoder follows the data messages of one connection. Topic ids mean nothing
// on the next connection, which needs a new Decoder.
type Decoder struct {
	byID   []*Topic // ids are 16 bits, which bounds both tables
	byName map[string]*Topic

	ackEvery, unacked int
	number            uint32 // of the latest message
	unnumbered        bool
}

// NewDecoder returns a Decoder for a connection with the given Reply.AckEvery.
func NewDecoder(ackEvery int) *Decoder {
	return &Decoder{byName: map[string]*Topic{}, ackEvery: ackEvery}
}

// Decode applies each packet of a data message to its topic and then calls
// changed. Only a snapshot allocates. Packets carry no length, so after one that
// cannot be read the rest of the message is lost, and the error says so.
func (d *Decoder) Decode(message []byte, changed func(t *Topic, snapshot bool)) error {
	r := reader{rest: message}
	r.take(headerSize)
	if d.ackEvery == 0 && len(d.byID) == 0 {
		// FYERS's clients disagree on whether a connection without acks numbers its
		// messages. The first packet is a snapshot, and where it lies tells.
		d.unnumbered = len(r.rest) > 6 && r.rest[2] == packetSnapshot && r.rest[6] != packetSnapshot
	}
	if !d.unnumbered {
		d.number = unsigned(r.take(4))
	}
	d.unacked++
	for range r.u16() {
		switch kind, id := r.u8(), r.u16(); {
		case r.short:
			return errTruncated
		case kind == packetSnapshot:
			t, err := d.snapshot(id, &r)
			if err != nil {
				return err
			}
			changed(t, true)
		case kind == packetUpdate || kind == packetLite:
			n := 1
			if kind == packetUpdate {
				n = r.u8()
			}
			if values := r.take(n * valueSize); !r.short && id < len(d.byID) && d.byID[id] != nil {
				d.byID[id].apply(values)
				changed(d.byID[id], false)
			}
		default:
			return fmt.Errorf("unknown packet kind %#02x", kind)
		}
	}
	if r.short {
		return errTruncated
	}
	return nil
}

// AckDue returns the number to Ack if it is time for one, and counts it as sent.
func (d *Decoder) AckDue() (number uint32, due bool) {
	if d.ackEvery == 0 || d.unacked < d.ackEvery {
		return 0, false
	}
	d.unacked = 0
	return d.number, true
}

// snapshot binds id to the topic that the packet names. Whatever the id and the
// name meant before is forgotten, the id's even if the packet is damaged.
func (d *Decoder) snapshot(id int, r *reader) (*Topic, error) {
	if id >= len(d.byID) {
		d.byID = append(d.byID, make([]*Topic, id+1-len(d.byID))...)
	}
	d.forget(d.byID[id])
	name := r.take(r.u8())
	values := r.take(r.u8() * valueSize)
	trailer := reader{rest: r.take(r.u16())}
	multiplier, precision := trailer.u16(), trailer.u8()
	if trailer.short {
		return nil, errTruncated
	}
	if precision > maxPrecision {
		return nil, fmt.Errorf("topic %q has prices with %d decimal places", name, precision)
	}
	t := newTopic(id, string(name), multiplier, precision)
	t.apply(values)
	d.forget(d.byName[t.Name])
	d.byID[id] = t
	d.byName[t.Name] = t
	return t, nil
}

func (d *Decoder) forget(t *Topic) {
	if t != nil {
		d.byID[t.id] = nil
		delete(d.byName, t.Name)
	}
}
