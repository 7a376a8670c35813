package fyers

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const (
	connectTimeout  = 10 * time.Second // to the auth reply, which FYERS may withhold without closing
	pingInterval    = 10 * time.Second
	pongTimeout     = 10 * time.Second
	snapshotTimeout = 15 * time.Second
	overdueInterval = 5 * time.Second
	subscribePause  = 500 * time.Millisecond // between full messages of topics, as in FYERS's Python client
	maxMessageBytes = 4 << 20                // the largest seen is the auth reply, of 26 KB

	// A strategy that subscribes in a loop must not get the account blocked. Changes
	// that come faster wait with the sender, which merges them.
	changesPerSecond = 10
	changeBurst      = 100

	clientName      = "tickmux"
	noticeSymbolCap = 51001
)

// stream is one authenticated connection to the feed.
type stream struct {
	*Venue
	conn    *websocket.Conn
	routes  routes
	deliver func(*feed.Update)
}

// Stream implements feed.Venue.
func (v *Venue) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	conn, ackEvery, err := v.connect(ctx)
	if err != nil {
		return err
	}
	s := &stream{Venue: v, conn: conn, routes: routes{topics: map[string]*topicClaims{}}, deliver: deliver}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.read(hsm.NewDecoder(ackEvery)) })
	group.Go(func() error { return s.subscribe(running, changes) })
	group.Go(func() error { return s.keepAlive(running) })
	<-running.Done()
	_ = conn.CloseNow() // ends any read or write, which spares each of them a context
	err = group.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// connect sends no Authorization header: with one, FYERS never answers.
func (v *Venue) connect(ctx context.Context) (conn *websocket.Conn, ackEvery int, err error) {
	t, err := v.tokens.ForCall()
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, v.settings.FeedURL, &websocket.DialOptions{HTTPClient: v.env.Client}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		if response != nil && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, response.StatusCode) {
			return nil, 0, fmt.Errorf("%w: HTTP %d", feed.ErrRefused, response.StatusCode)
		}
		return nil, 0, err
	}
	conn.SetReadLimit(maxMessageBytes)
	reply, err := authenticate(ctx, conn, t)
	switch {
	case err != nil:
		err = fmt.Errorf("FYERS did not answer the login: %w", err)
	case !reply.OK:
		err = fmt.Errorf("%w by FYERS's socket", feed.ErrToken)
	default:
		err = conn.Write(ctx, websocket.MessageBinary, hsm.FullMode())
	}
	if err != nil {
		_ = conn.CloseNow()
		return nil, 0, err
	}
	return conn, reply.AckEvery, nil
}

func authenticate(ctx context.Context, conn *websocket.Conn, t login.Token) (hsm.Reply, error) {
	err := conn.Write(ctx, websocket.MessageBinary, hsm.Auth(feedKey(t), clientName))
	for err == nil {
		var message []byte
		_, message, err = conn.Read(ctx)
		if err == nil && hsm.TypeOf(message) == hsm.TypeAuth {
			return hsm.ParseReply(message)
		}
	}
	return hsm.Reply{}, err
}

func (s *stream) send(messages ...[]byte) error {
	for _, message := range messages {
		if err := s.conn.Write(context.Background(), websocket.MessageBinary, message); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) read(decoder *hsm.Decoder) error {
	var message bytes.Buffer
	var update feed.Update
	route := func(t *hsm.Topic, snapshot bool) { s.routes.route(&update, t, snapshot, s.env.Now) }
	for damaged := 0; ; {
		_, reader, err := s.conn.Reader(context.Background())
		if err != nil {
			return fmt.Errorf("the connection to FYERS ended: %w", err)
		}
		message.Reset()
		if _, err := message.ReadFrom(reader); err != nil {
			return err
		}
		if hsm.TypeOf(message.Bytes()) != hsm.TypeData {
			s.control(message.Bytes())
			continue
		}
		update.Reset()
		if err := decoder.Decode(message.Bytes(), route); err != nil {
			damaged++
			if damaged&(damaged-1) == 0 { // the 1st, 2nd, 4th and so on
				s.env.Log.Warn("skipped the rest of a message from FYERS", "error", err, "messages", damaged)
			}
		}
		if len(update.Ticks)+len(update.Books) > 0 {
			s.deliver(&update)
		}
		if number, due := decoder.AckDue(); due {
			if err := s.send(hsm.Ack(number)); err != nil {
				return err
			}
		}
	}
}

// control only logs a refusal. Acceptance proves nothing either, so topics are
// judged by whether their snapshots come.
func (s *stream) control(message []byte) {
	switch t := hsm.TypeOf(message); t {
	case hsm.TypeMode, hsm.TypeSubscribe, hsm.TypeUnsubscribe:
		if reply, _ := hsm.ParseReply(message); !reply.OK {
			s.env.Log.Warn("FYERS's socket refused a request", "type", int(t))
		}
	case hsm.TypeNotice:
		notice, _ := hsm.ParseNotice(message)
		s.env.Log.Warn("notice from FYERS", "code", notice.Code, "text", notice.Text)
		if notice.Code == noticeSymbolCap {
			s.routes.noteOverCap()
		}
	}
}

// subscribe keeps the connection's topics equal to what is wanted.
func (s *stream) subscribe(ctx context.Context, changes <-chan []feed.Interest) error {
	check := time.NewTicker(overdueInterval)
	defer check.Stop()
	pace := rate.NewLimiter(changesPerSecond, changeBurst)
	for {
		var losses []feed.Loss
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check.C:
			losses = s.routes.overdue(time.Now())
		case interests := <-changes:
			var wishes []wish
			wishes, losses = s.wishes(interests)
			release, add := s.routes.apply(wishes)
			if err := s.change(ctx, release, add); err != nil {
				return err
			}
			_ = pace.Wait(ctx) // the next turn sees that it has ended
		}
		if len(losses) > 0 {
			s.deliver(&feed.Update{Losses: losses})
		}
	}
}

// change releases first, so that the plan's cap is never passed.
func (s *stream) change(ctx context.Context, release, add []string) error {
	if err := s.send(hsm.Unsubscribe(release)...); err != nil {
		return err
	}
	for i, message := range hsm.Subscribe(add) {
		if i > 0 {
			select {
			case <-time.After(subscribePause):
			case <-ctx.Done():
			}
		}
		if err := s.send(message); err != nil {
			return err
		}
	}
	return nil
}

// wishes turns interests into topics. It refuses a contract that has expired since
// it was looked up.
func (s *stream) wishes(interests []feed.Interest) (wishes []wish, losses []feed.Loss) {
	asked, now := time.Now(), s.env.Now()
	for _, interest := range interests {
		l := s.listing(interest.Symbol)
		if interest.Channels != 0 && l.expired(now) {
			interest.Channels = 0
			losses = append(losses, feed.Loss{Symbol: interest.Symbol, Why: *india.ExpiredRefusal(interest.Symbol)})
		}
		quote := holder{symbol: interest.Symbol, asked: asked}
		book := holder{symbol: interest.Symbol, book: true, asked: asked}
		wishes = append(wishes,
			wish{holder: quote, topic: l.quoteTopic, wanted: interest.Channels&(feed.Bars|feed.Quotes|feed.Ticks) != 0},
			wish{holder: book, topic: l.bookTopic, wanted: interest.Channels&feed.Books != 0 && l.bookTopic != ""})
	}
	return wishes, losses
}

// keepAlive sends FYERS's own ping, without which it may hang up, and the
// WebSocket's, which is the only one that it answers.
func (s *stream) keepAlive(ctx context.Context) error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		limited, cancel := context.WithTimeout(ctx, pongTimeout)
		err := s.conn.Write(limited, websocket.MessageBinary, hsm.Ping())
		if err == nil {
			err = s.conn.Ping(limited)
		}
		cancel()
		if err != nil {
			return fmt.Errorf("FYERS stopped answering pings: %w", err)
		}
	}
}
