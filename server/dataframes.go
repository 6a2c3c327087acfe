package server

import "golang.org/x/net/http2"

// dataCounter follows the frames of an HTTP/2 connection (RFC 9113, 4.1) and counts the bytes of
// DATA among them. gRPC hands over whole messages only, so this is the one place where a message
// that is still arriving can be seen.
type dataCounter struct {
	header [9]byte
	have   int // bytes of the next header
	left   int // bytes of the current frame's payload
	isData bool
}

func newDataCounter() dataCounter { return dataCounter{left: len(http2.ClientPreface)} }

// count takes the next bytes from the client.
func (d *dataCounter) count(p []byte) (data int) {
	for len(p) > 0 {
		if d.left > 0 {
			n := min(d.left, len(p))
			if d.isData {
				data += n
			}
			d.left, p = d.left-n, p[n:]
			continue
		}
		n := copy(d.header[d.have:], p)
		d.have, p = d.have+n, p[n:]
		if d.have == len(d.header) {
			d.have = 0
			d.left = int(d.header[0])<<16 | int(d.header[1])<<8 | int(d.header[2])
			d.isData = http2.FrameType(d.header[3]) == http2.FrameData
		}
	}
	return data
}
