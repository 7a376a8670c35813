package store

import (
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

const (
	windowBytes  = 128 << 10 // holds a page of the store
	pageBytesMax = 16 << 20  // more than any page unpacks to
)

// compression is how hard a codec tries.
type compression = zstd.EncoderLevel

const (
	tight = zstd.SpeedDefault
	quick = zstd.SpeedFastest // takes half the time, and makes bars about 2% larger
)

// codec is Parquet's zstd. The library's own keeps megabytes for a window that
// no page fills, and pools channels, which cannot cross synctest bubbles.
type codec struct {
	encoder *zstd.Encoder // nil if it only reads
}

// The options here and in newCodec are valid, so they cannot fail.
var zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(pageBytesMax))

// newCodec leaves out the checksum of a frame, since its page has one.
func newCodec(level compression) codec {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes),
		zstd.WithEncoderLevel(level), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false))
	return codec{encoder}
}

func (codec) String() string                            { return "ZSTD" }
func (codec) CompressionCodec() format.CompressionCodec { return format.Zstd }

func (c codec) Encode(dst, src []byte) ([]byte, error) { return c.encoder.EncodeAll(src, dst[:0]), nil }
func (codec) Decode(dst, src []byte) ([]byte, error)   { return zstdDecoder.DecodeAll(src, dst[:0]) }
