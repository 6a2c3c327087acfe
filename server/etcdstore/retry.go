package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/keystore"
)

// once gives a request a part of the lease, so that a member that hangs leaves time to ask the next.
func (c *Cluster) once(request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.lease/4)
	defer cancel()
	return request(ctx)
}

// persist repeats a request that may safely run twice, through the loss of a member or an election.
func (c *Cluster) persist(request func(context.Context) error) error {
	for deadline := time.Now().Add(c.lease); ; {
		err := c.once(request)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, rpctypes.ErrNoSpace), errors.Is(err, rpctypes.ErrRequestTooLarge), errors.Is(err, rpctypes.ErrTooManyOps),
			status.Code(err) == codes.ResourceExhausted:
			return fmt.Errorf("%w: etcd: %w", keystore.ErrFull, err)
		case !transient(err):
			return fmt.Errorf("etcd: %w", err)
		case time.Now().After(deadline) || !c.pause(c.lease/100):
			return fmt.Errorf("%w: %w", ErrCutOff, err)
		}
	}
}

func transient(err error) bool {
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Unknown
}

// do runs one operation through persist.
func (c *Cluster) do(op etcd.Op) (response etcd.OpResponse, err error) {
	err = c.persist(func(ctx context.Context) (err error) {
		response, err = c.client.Do(ctx, op)
		return err
	})
	return response, err
}

func (c *Cluster) get(key string, options ...etcd.OpOption) (*etcd.GetResponse, error) {
	response, err := c.do(etcd.OpGet(key, options...))
	return response.Get(), err
}
