package sm4

import (
	"crypto/subtle"
	"encoding/binary"
	"math/bits"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/itemwise"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

// batches describes them on an engine for the lanes, which is nil where there is none.
func batches(newEngine func() laneEngine) []itemwise.Pair {
	inLanes := laneRunner(newEngine)
	cmac, cbcMAC := inLanes(laneMode{run: (*lanes).cmac, chained: true}), inLanes(laneMode{run: (*lanes).cbcMAC, chained: true})
	byECB := &itemwise.Diversify{Mechanism: ck.SM4ECBEncryptData, Size: BlockSize, With: withDerived}
	return []itemwise.Pair{
		{ID: 0x400, Name: "sm4-ecb", Mechanism: ck.SM4ECB, Together: inLanes(laneMode{run: (*lanes).ecb, whole: true})},
		{ID: 0x402, Name: "sm4-cbc", Mechanism: ck.SM4CBC, IVSize: BlockSize, Together: inLanes(laneMode{run: (*lanes).cbc, whole: true, chained: true})},
		{ID: 0x404, Name: "sm4-ctr", Mechanism: ck.SM4CTR, IVSize: BlockSize, Together: inLanes(laneMode{run: (*lanes).ctr})},
		{ID: 0x406, Name: "sm4-gcm", Mechanism: ck.SM4GCM, IVSize: standardNonceSize, TagSize: BlockSize, Together: inLanes(laneMode{run: (*lanes).gcm})},
		{ID: 0x410, Name: "sm4-cmac", Mechanism: ck.SM4CMAC, TagSize: BlockSize, Together: cmac},
		{ID: 0x412, Name: "sm4-cbc-mac", Mechanism: ck.SM4CBCMAC, IVSize: BlockSize, TagSize: BlockSize, Together: cbcMAC},
		{ID: 0x420, Name: "sm4-derive-cmac", Mechanism: ck.SM4CMAC, TagSize: BlockSize, Diversify: byECB, Together: cmac},
		{ID: 0x422, Name: "sm4-derive-cbc-mac", Mechanism: ck.SM4CBCMAC, IVSize: BlockSize, TagSize: BlockSize, Diversify: byECB, Together: cbcMAC},
	}
}

func withDerived(base *mechanisms.Key, diversifier []byte, use func(*mechanisms.Key) error) error {
	memory := newScratch(MemorySize + KeySize)
	defer memory.giveBack()
	value := memory.bytes[MemorySize:]
	modes.BlockOf(base).Encrypt(value, diversifier)
	return use(&mechanisms.Key{Class: base.Class, Type: base.Type, Value: value, Parsed: New(memory.bytes, value)})
}

// In each mode below, row 0 is for what comes before the message, and its blocks follow.

func (l *lanes) ecb() {
	l.gather()
	l.cryptRows(1, l.Use == mechanisms.Decrypt)
	for i := l.From; i < l.To; i++ {
		l.scatter(i, l.Output.At(i))
	}
}

func (l *lanes) cbc() {
	if l.Use == mechanisms.Decrypt {
		l.ecb()
		for i := l.From; i < l.To; i++ {
			if out := l.Output.At(i); len(out) > 0 {
				subtle.XORBytes(out, out, l.IV.At(i))
				subtle.XORBytes(out[BlockSize:], out[BlockSize:], l.Input.At(i))
			}
		}
		return
	}
	l.gather()
	l.setRow(0, l.IV)
	l.chain()
	for i := l.From; i < l.To; i++ {
		l.scatter(i, l.Output.At(i))
	}
}

func (l *lanes) cbcMAC() {
	l.gather()
	l.setRow(0, l.IV)
	l.finishMAC()
}

func (l *lanes) cmac() {
	l.gather()
	subkeys := &l.rows[0]
	l.crypt(subkeys, false)
	for i := l.From; i < l.To; i++ {
		size := l.Input.Span(i).Length
		last := lastRow(size)
		modes.MaskLast(&l.rows[last][i-l.From], size-(last-1)*BlockSize, &subkeys[i-l.From])
	}
	*subkeys = row{}
	l.finishMAC()
}

func (l *lanes) finishMAC() {
	l.chain()
	for i := l.From; i < l.To; i++ {
		if tag := &l.rows[lastRow(l.Input.Span(i).Length)][i-l.From]; l.Tag == nil {
			*(*block)(l.Output.At(i)) = *tag
		} else if !sameTag(tag, l.Tag.At(i)) {
			l.Status[i] = batch.Rejected
		}
	}
}

// sameTag takes constant time.
func sameTag(a *block, b []byte) bool {
	word := binary.LittleEndian.Uint64
	return (word(a[:])^word(b))|(word(a[8:])^word(b[8:])) == 0
}

// count sets an item's blocks to a counter, from a row on.
func (l *lanes) count(i, from int, high, low uint64) {
	for r := from; r < len(l.rows); r++ {
		b := &l.rows[r][i-l.From]
		binary.BigEndian.PutUint64(b[:], high)
		binary.BigEndian.PutUint64(b[8:], low)
		var carry uint64
		low, carry = bits.Add64(low, 1, 0)
		high += carry
	}
}

func (l *lanes) ctr() {
	for i := l.From; i < l.To; i++ {
		iv := l.IV.At(i)
		l.count(i, 1, binary.BigEndian.Uint64(iv), binary.BigEndian.Uint64(iv[8:]))
	}
	l.cryptRows(1, false)
	for i := l.From; i < l.To; i++ {
		l.addStream(i, l.Output.At(i))
	}
}

// addStream writes the start of an item's input plus its blocks.
func (l *lanes) addStream(i int, out []byte) {
	l.scatter(i, out)
	subtle.XORBytes(out, out, l.Input.At(i))
}

func (l *lanes) gcm() {
	for i := l.From; i < l.To; i++ {
		iv := l.IV.At(i)
		l.count(i, 0, binary.BigEndian.Uint64(iv), uint64(binary.BigEndian.Uint32(iv[8:]))<<32|1)
	}
	l.cryptRows(0, false)
	work := newScratch(gcmScratch)
	defer work.giveBack()
	for i := l.From; i < l.To; i++ {
		key, _ := l.Key(i).Parsed.(*Key)
		in, out, tag := l.Input.At(i), l.Output.At(i), &l.rows[0][i-l.From]
		if l.Use == mechanisms.Encrypt {
			l.addStream(i, out[:len(in)])
			subtle.XORBytes(out[len(in):], tag[:], digest(l.hasherOf(key), work, l.Associated.At(i), out[:len(in)]))
		} else if subtle.XORBytes(tag[:], tag[:], digest(l.hasherOf(key), work, l.Associated.At(i), in[:len(out)])); sameTag(tag, in[len(out):]) {
			l.addStream(i, out)
		} else {
			l.Status[i] = batch.Rejected
		}
	}
}
