package sm9

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
	"github.com/warphsm/warphsm/scheduler"
)

// checkExamples runs the worked examples of GB/T 38635.2, annex A, with and without the tables
// that a key can get. It is the self-test of the GPU, where a lone pairing is slow, so they run at once.
func checkExamples(run Runner) error {
	checks := [...]func(*examples){(*examples).signature, (*examples).encryption, (*examples).exchange}
	var errs [2 * len(checks)]error
	var begun atomic.Int32
	scheduler.Together(len(errs), func() {
		i := begun.Add(1) - 1
		e := &examples{run: run, eager: i%2 == 1}
		checks[i/2](e)
		errs[i] = e.err
	})
	return errors.Join(errs[:]...)
}

// examples runs jobs of one item, and keeps what went wrong.
type examples struct {
	run   Runner
	eager bool
	err   error
}

// number reads hexadecimal as 32 bytes.
func number(text string) []byte { return fromHex(fmt.Sprintf("%0*s", 2*field.Size, text)) }

func row(items ...[]byte) [][]byte { return items }

// job returns a job with these inputs, and outputs of those sizes.
func (e *examples) job(key *Key, nonce string, in [][]byte, sizes ...int) *Job {
	job := &Job{Items: 1, Keys: []*Key{key}, Status: []batch.Status{batch.Rejected}, nonce: number(nonce), eager: e.eager, Mode: ECB}
	for _, item := range in {
		job.In = append(job.In, batch.Shared(item))
	}
	for _, size := range sizes {
		job.Out = append(job.Out, batch.Blank(1, size))
	}
	return job
}

// check compares the first outputs of a job that has ended, and returns the very first.
func (e *examples) check(name string, job *Job, err error, want ...[]byte) []byte {
	right := job.Status[0] == batch.OK
	for c, output := range want {
		right = right && bytes.Equal(job.Out[c].Data, output)
	}
	if err == nil && !right {
		err = fmt.Errorf("%s differs from the standard's example", name)
	}
	if e.err = errors.Join(e.err, err); len(job.Out) == 0 {
		return nil
	}
	return job.Out[0].Data
}

func (e *examples) expect(op *Operation, job *Job, want ...[]byte) []byte {
	if team := teams[op]; team != nil {
		e.check(team.Name, job, e.run(op, job), want...)
		job.alone, job.Status[0] = true, batch.Rejected
		for _, column := range job.Out {
			clear(column.Data)
		}
	}
	return e.check(op.kernel.Name, job, e.run(op, job), want...)
}

func exampleMaster(secret string, hid byte, publicSize int) (private, public *Key) {
	point := make([]byte, publicSize)
	MasterPublic(point, number(secret))
	domain := NewDomain(hid, point)
	return &Key{Domain: domain, Secret: number(secret)}, &Key{Domain: domain}
}

// user extracts and delivers a key, which the later steps of the example check.
func (e *examples) user(op *Operation, master *Key, identity string, size int) *Key {
	point := e.expect(op, e.job(master, "", row([]byte(identity)), size))
	// Extraction has no table for a key, so each of the two rounds checks one kind of delivery.
	job, delivered := e.job(master, "", row([]byte(identity)), DeliveryOverhead+size), make([]byte, size)
	if job.Delivery = SharedDelivery(number("01")); e.eager {
		job.Delivery = DeviceDelivery(number("01"))
	}
	if job.Delivery.unwrap(delivered, e.expect(op, job), []byte(identity)); e.err == nil && !bytes.Equal(delivered, point) {
		e.err = errors.New("a delivered key does not unwrap")
	}
	return &Key{Domain: master.Domain, Secret: point[1:], Identity: []byte(identity)}
}

func (e *examples) signature() {
	master, public := exampleMaster("0130e78459d78545cb54c587e02cf480ce0b66340f319f348a1d5b1f2dc5f4", SigningHID, bn.G2Size)
	alice, message := e.user(ExtractSigning, master, "Alice", SigningKeySize), []byte("Chinese IBS standard")
	signature := fromHex("823c4b21e4bd2dfe1ed92c606653e996668563152fc33f55d7bfbb9bd9705adb04" +
		"73bf96923ce58b6ad0e13e9643a406d8eb98417c50ef1b29cef9adb48b6d598c856712f1c2e0968ab7769f42a99586aed139d5b8b3e15891827cc2aced9baa05")
	const r = "033c8616b06704813203dfd00965022ed15975c662337aed648835dc4b1cbe"
	e.expect(Sign, e.job(alice, r, row(message), SignatureSize), signature)
	e.expect(Verify, e.job(public, "", row(alice.Identity, message, signature)))
}

func (e *examples) encryption() {
	master, public := exampleMaster("01edee3778f441f8dea3d9fa0acc4e07ee36c93f9a08618af4ad85cede1c22", EncryptionHID, bn.G1Size)
	bob, message := e.user(ExtractDecryption, master, "Bob", DecryptionKeySize), []byte("Chinese IBE standard")

	c := fromHex("1edee2c3f465914491de44cefb2cb434ab02c308d9dc5e2067b4fed5aaac8a0f1c9b4c435eca35ab83bb734174c0f78fde81a53374aff3b3602bbc5e37be9a4c")
	key := fromHex("4ff5cf86d2ad40c8f4bac98d76abdbde0c0e2f0a829d3f911ef5b2bce0695480")
	e.expect(Encapsulate, e.job(public, "74015f8489c01ef4270456f9e6475bfb602bde7f33fd482ab4e3684a6722", row(bob.Identity), len(c), len(key)), c, key)
	e.expect(Decapsulate, e.job(bob, "", row(c), len(key)), key)

	const (
		r  = "aac0541779c8fc45e3e2cb25c12b5d2576b2129ae8bb5ee2cbe5ec9e785c"
		c1 = "2445471164490618e1ee20528ff1d545b0f14c8bcaa44544f03dab5dac07d8ff42ffca97d57cddc05ea405f2e586feb3a6930715532b8000759f13059ed59ac0"
	)
	stream := fromHex(c1 + "ba672387bcd6de5016a158a52bb2e7fc429197bcab70b25afee37a2b9db9f3671b5f5b0e951489682f3e64e1378cdd5da9513b1c")
	e.expect(Encrypt, e.job(public, r, row(bob.Identity, message), len(stream)), stream)
	e.expect(Decrypt, e.job(bob, "", row(stream), len(message)), message)

	block := fromHex(c1 + "fd3c98dd92c44c68332675a370cceede31e0c5cd209c257601149d12b394a2be" +
		"e05b6fac6f11b965268c994f00dba7a8bb00fd60583546cbdf4649250863f10a")
	job := e.job(public, r, row(bob.Identity, message), len(block))
	e.check("encryption with SM4", job, EncryptSM4(job, e.run), block)
	job = e.job(bob, "", row(block), len(block)-Overhead, 4)
	e.check("decryption with SM4", job, DecryptSM4(job, e.run), append(message, make([]byte, 12)...), []byte{20, 0, 0, 0})
}

func (e *examples) exchange() {
	master, _ := exampleMaster("02e65b0762d042f51f0d23542b13ed8cfa2e9a0e7206361e013a283905e31f", ExchangeHID, bn.G1Size)
	alice, bob := e.user(ExtractDecryption, master, "Alice", DecryptionKeySize), e.user(ExtractDecryption, master, "Bob", DecryptionKeySize)
	const (
		rA = "5879dd1d51e175946f23b1b41e93ba31c584ae59a426ec1046a4d03b06c8"
		rB = "018b98c44bef9f8537fb7d071b2c928b3bc65bd3d69e1eee213564905634fe"
	)
	key, ticket := fromHex("c5c13a8f59a97cdeae64f16a2272a9e7"), make([]byte, TicketSize)
	sB := fromHex("3bb4bcee8139c960b4d6566db1e0d5f0b2767680e5e1bf934103e6c66e40ffee")
	sA := fromHex("195d1b7256ba7e0e67c71202a25f8c94ff8241702c2f55d613ae1c6b98215172")
	fromAlice := e.expect(ExchangeStart, e.job(alice, rA, row(bob.Identity), PointSize, TicketSize), fromHex(
		"7cba5b19069ee66aa79d490413d11846b9ba76dd22567f809cf23b6d964bb265a9760c99cb6f706343fed05637085864958d6c90902aba7d405fbedf7b781599"))
	fromBob := e.expect(ExchangeStart, e.job(bob, rB, row(alice.Identity), PointSize, TicketSize))
	e.expect(ExchangeFinish, e.job(bob, rB, row(alice.Identity, ticket, fromAlice, nil), len(key), len(sB), len(sA)), key, sB, sA)
	job := e.job(alice, rA, row(bob.Identity, ticket, fromBob, sB), len(key), len(sA), len(sB))
	job.Initiator = true
	e.expect(ExchangeFinish, job, key, sA, sB)
}
