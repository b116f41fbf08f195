package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/baton-k8s/baton/test/cluster"
)

// Restore stores the objects in a cluster. Its sandbox of the snapshot's
// namespace must be empty, and no DaemonSet controller may run yet.
func (s *Snapshot) Restore(ctx context.Context, c *cluster.Cluster) error {
	for _, k := range kinds {
		for _, object := range s.Objects(k.name) {
			// The API server stores built-in kinds as protobuf, but reads JSON as well.
			value, err := json.Marshal(object.Object)
			if err != nil {
				return err
			}
			key := path.Join(k.etcdPrefix, object.GetNamespace(), object.GetName())
			if err := put(ctx, c.EtcdURL, key, value); err != nil {
				return fmt.Errorf("storing %s: %w", key, err)
			}
		}
	}
	return nil
}

// put uses etcd's JSON gateway, which spares the module a gRPC client.
func put(ctx context.Context, etcdURL, key string, value []byte) error {
	body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, etcdURL+"/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", response.Status, answer)
	}
	return err
}
