package wire

import "golang.org/x/net/http2"

// Frames follows one direction of an HTTP/2 connection from frame to frame (RFC 9113, 4.1). gRPC
// deals in whole messages, so only here can one be seen while it is on its way.
type Frames struct {
	header [9]byte
	have   int // bytes of the next header
	left   int // bytes of the current frame's payload
	isData bool
}

// ClientFrames follows what a client sends. The zero Frames follows a server.
func ClientFrames() Frames { return Frames{left: len(http2.ClientPreface)} }

// Pass takes the next bytes, and counts those of DATA among them.
func (f *Frames) Pass(p []byte) (data int) {
	for len(p) > 0 {
		if f.left > 0 {
			n := min(f.left, len(p))
			if f.isData {
				data += n
			}
			f.left, p = f.left-n, p[n:]
			continue
		}
		n := copy(f.header[f.have:], p)
		f.have, p = f.have+n, p[n:]
		if f.have == len(f.header) {
			f.have = 0
			f.left = int(f.header[0])<<16 | int(f.header[1])<<8 | int(f.header[2])
			f.isData = http2.FrameType(f.header[3]) == http2.FrameData
		}
	}
	return data
}

func (f *Frames) midFrame() bool { return f.have > 0 || f.left > 0 }
