package rollout

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestMissingTokenHoldsOnlyTheAnalysis(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}}`)
	}))
	defer provider.Close()
	token := filepath.Join(t.TempDir(), "token")
	s := scenario.New(t, cluster.New(t, cluster.Options{}), 2)
	s.Must(scenario.InstallCRD(t.Context(), s.Cluster))
	s.StartManager("--analysis-provider=name=main,url=" + provider.URL + ",token-file=" + token)

	s.InstallStaged(straightThrough + ", " + analysed("main", "up"))
	s.SetImage(scenario.V2)
	scenario.Expect(t, "the result", v1alpha1.AnalysisInconclusive, s.WaitPhase(v1alpha1.PhaseHeld, token).Analysis[0].Result)
	s.Must(os.WriteFile(token, []byte("letmein"), 0o600))
	s.WaitComplete()
}
