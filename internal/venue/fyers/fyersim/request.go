package fyersim

import "slices"

const maxTopicsPerRequest = 1500

// A topic is one stream of an instrument: its quote or its depth.
type topic struct {
	name, key  string // "sf|nse_cm|3045" and "3045"
	label      string // in Stats
	instrument *instrument
	layout     []int
	subs       []*subscription
}

type subscription struct {
	conn    *conn
	topic   *topic
	id      uint16
	channel uint64 // as a mask
	style   int
	sent    []int32 // the values that the client holds
}

func (v *Venue) addTopic(in *instrument, kind, key string, layout []int) *topic {
	t := &topic{name: kind + "|" + in.segment.feed + "|" + key, key: key, label: string(in.Symbol), instrument: in, layout: layout}
	v.topics[t.name] = t
	return t
}

// Subscribed returns what is subscribed now, sorted and named as in Stats. A
// name appears once for each connection that holds it.
func (v *Venue) Subscribed() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var labels []string
	for c := range v.conns {
		for t := range c.subs {
			labels = append(labels, t.label)
		}
	}
	slices.Sort(labels)
	return labels
}

// handle answers one message of a client. It ignores what it cannot parse.
func (v *Venue) handle(c *conn, request []byte) {
	kind, fields, ok := parseRequest(request)
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case !ok || c.standing == ignored:
	case kind == typeAuth:
		v.authenticate(c, string(fields[1]))
	case c.standing == anonymous:
	case kind == typePing:
		v.stats.Pings++
	case kind == typeAck:
		v.stats.Acks++
	case kind == typeSubscribe || kind == typeUnsubscribe:
		v.changeTopics(c, kind, fields)
	case kind == typePause || kind == typeResume || kind == typeMode:
		v.changeChannels(c, kind, fields)
	}
}

// parseRequest returns the fields by their id. Like FYERS it ignores the
// message's stated length, which several official clients get wrong.
func parseRequest(b []byte) (kind byte, fields map[byte][]byte, ok bool) {
	if len(b) < 3 {
		return 0, nil, false
	}
	kind = b[2]
	fields = map[byte][]byte{}
	for b = b[min(4, len(b)):]; len(b) >= 3; {
		end := 3 + int(be.Uint16(b[1:]))
		if end > len(b) {
			return 0, nil, false
		}
		fields[b[0]] = b[3:end]
		b = b[end:]
	}
	return kind, fields, true
}

func parseTopics(b []byte) (names []string, ok bool) {
	if len(b) < 2 {
		return nil, false
	}
	count := int(be.Uint16(b))
	for b = b[2:]; len(b) > 0 && len(b) > int(b[0]); b = b[1+int(b[0]):] {
		names = append(names, string(b[1:1+int(b[0])]))
	}
	return names, len(b) == 0 && len(names) == count && count <= maxTopicsPerRequest
}

func (v *Venue) authenticate(c *conn, key string) {
	if !v.accounts.valid(v.opts.Now(), func(t token) bool { return t.feedKey == key }) {
		v.stats.BadTokens++
		v.refuse(c, message(typeAuth, refused))
		return
	}
	c.standing = authenticated
	c.Binary(authReply())
	if v.faults.Mute {
		c.Stall()
	}
}

func (v *Venue) refuse(c *conn, explanation []byte) {
	v.faults.Manner.Refuse(c.Conn, func() { c.Binary(explanation) })
}

func (v *Venue) changeChannels(c *conn, kind byte, fields map[byte][]byte) {
	if len(fields[1]) != 8 {
		c.Binary(message(kind, refused))
		return
	}
	switch mask := be.Uint64(fields[1]); {
	case kind == typePause:
		c.paused |= mask
	case kind == typeResume:
		c.paused &^= mask
	case string(fields[2]) == "L":
		c.lite |= mask
	default:
		c.lite &^= mask
	}
	c.Binary(message(kind, accepted))
}

func (v *Venue) changeTopics(c *conn, kind byte, fields map[byte][]byte) {
	defer func() { c.SetSubscriptions(len(c.subs)) }()
	names, ok := parseTopics(fields[1])
	if !ok || len(fields[2]) != 1 {
		c.Binary(message(kind, refused))
		return
	}
	c.Binary(message(kind, accepted))
	if v.faults.Shuffle {
		v.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	}
	room, overCap := v.opts.Plan.Symbols-v.Subscriptions(), 0
	for _, name := range names {
		t := v.topics[name]
		if t == nil {
			continue // an unknown topic gets no snapshot, and no error
		}
		if kind == typeUnsubscribe {
			v.stats.Unsubscribes[t.label]++
			c.unsubscribe(t)
			continue
		}
		v.stats.Subscribes[t.label]++
		if c.subs[t] == nil {
			room--
			if room < 0 {
				overCap++
				continue
			}
			c.subscribe(t)
		}
		c.subs[t].channel = 1 << fields[2][0]
		v.send(c, appendSnapshot(v.packet[:0], c.subs[t]))
	}
	if overCap > 0 {
		v.stats.OverCap += overCap
		v.refuse(c, message(typeNotice, be.AppendUint32(nil, noticeOverCap), []byte("The plan's symbol limit is reached")))
	}
}

func (c *conn) subscribe(t *topic) {
	s := &subscription{conn: c, topic: t, id: uint16(len(c.subs)), sent: make([]int32, len(t.layout))}
	if n := len(c.freeIDs); n > 0 {
		s.id = c.freeIDs[n-1]
		c.freeIDs = c.freeIDs[:n-1]
	}
	c.subs[t] = s
	t.subs = append(t.subs, s)
}

func (c *conn) unsubscribe(t *topic) {
	if s := c.subs[t]; s != nil {
		delete(c.subs, t)
		c.freeIDs = append(c.freeIDs, s.id)
		t.subs = slices.DeleteFunc(t.subs, func(other *subscription) bool { return other == s })
	}
}

// publish sends an instrument's new state to its subscribers. A quote goes out
// even if nothing in it changed; depth only if something did.
func (v *Venue) publish(in *instrument) {
	v.stats.Ticks++
	v.tellWatchers(in)
	for _, t := range [...]*topic{in.quote, in.depth} {
		if t == nil {
			continue
		}
		for _, s := range t.subs {
			c, n := s.conn, s.changed()
			switch {
			case c.paused&s.channel != 0 || t == in.depth && n == 0:
			case t == in.quote && c.lite&s.channel != 0:
				v.send(c, appendLite(v.packet[:0], s))
			default:
				v.send(c, appendUpdate(v.packet[:0], s, max(n, 1)))
			}
		}
	}
}

// changed returns how many values reach to the last that the client lacks.
func (s *subscription) changed() int {
	n := len(s.sent)
	for n > 0 && s.sent[n-1] == s.topic.instrument.state[s.topic.layout[n-1]] {
		n--
	}
	return n
}
