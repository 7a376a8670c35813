package server

import (
	"bytes"
	"net"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
)

// tape is a Transport that keeps what it is sent, and takes only so much without waiting.
type tape struct {
	Transport
	sent   []byte
	atOnce int
}

func (t *tape) Write(buffers net.Buffers) error {
	for _, b := range buffers {
		t.sent = append(t.sent, b...)
	}
	return nil
}

func (t *tape) TryWrite(frames []byte) int {
	n := min(len(frames), t.atOnce)
	t.sent = append(t.sent, frames[:n]...)
	return n
}

func TestAClientIsSentExactlyItsShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		out := &tape{atOnce: rapid.IntRange(0, directBytes).Draw(t, "at once")}
		q := newQueue(out, 1<<20)
		var batch Batch
		var share Share
		var want []byte
		for range rapid.IntRange(1, 4).Draw(t, "batches") {
			pattern := rapid.SliceOfN(rapid.Bool(), 1, 20).Draw(t, "held")
			sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 130, 900, copyBytes}), 1, 3).Draw(t, "sizes")
			for i := range rapid.SampledFrom([]int{1, 5, 50, 1000}).Draw(t, "frames") {
				start, frame := len(batch.Bytes), bytes.Repeat([]byte{byte(i)}, sizes[i%len(sizes)])
				batch.Bytes = append(batch.Bytes, frame...)
				if pattern[i%len(pattern)] {
					share.Add(Run{start, len(batch.Bytes), 1})
					want = append(want, frame...)
				}
			}
			if !share.Empty() && !q.deliver(&batch, &share) {
				t.Fatal("cut")
			}
			clear(batch.Bytes)
			batch.Reset()
		}
		q.close([]byte("bye"), false)
		if err := q.drain(); err != nil || !bytes.Equal(out.sent, append(want, "bye"...)) {
			t.Fatalf("sent %d bytes for %d and the bye: %v", len(out.sent), len(want), err)
		}
		if q.frames != 0 || q.bytes != 0 || q.pinned != 0 {
			t.Fatalf("%d frames, %d bytes and %d pinned are left", q.frames, q.bytes, q.pinned)
		}
	})
}

func TestASharedCopyOutlivesItsFastestReader(t *testing.T) {
	fast, slow := &tape{}, &tape{}
	behind := newQueue(slow, 1000)
	var batch Batch
	for n := range byte(100) {
		batch.Bytes = append(batch.Bytes, bytes.Repeat([]byte{n}, directBytes)...)
		ahead := newQueue(fast, 1000)
		for _, q := range []*queue{ahead, behind} {
			var share Share
			share.Add(Run{0, directBytes, 1})
			q.deliver(&batch, &share)
		}
		batch.Reset()
		finish(t, ahead)
	}
	finish(t, behind)
	if len(slow.sent) != 100*directBytes || !bytes.Equal(slow.sent, fast.sent) {
		t.Error("the slow reader was sent other bytes")
	}
}

func finish(t *testing.T, q *queue) {
	q.close(nil, false)
	if q.drain() != nil {
		t.Fatal("not written")
	}
}
