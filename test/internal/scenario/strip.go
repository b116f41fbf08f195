package scenario

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StripPodLabels makes admission remove labels from the namespace's new pods, all
// of which must have them. It returns once that is in force.
func (s *Scenario) StripPodLabels(keys ...string) {
	s.T.Helper()
	var removals []map[string]string
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: V1}}},
	}
	for _, key := range keys {
		removals, probe.Labels[key] = append(removals, map[string]string{"op": "remove", "path": "/metadata/labels/" + key}), "1"
	}
	patch, err := json.Marshal(removals)
	s.Must(err)

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
		// A failure shows as a refused pod.
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.T.Cleanup(server.Close)
	_, err = s.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(s.T.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "strip.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}},
	}, metav1.CreateOptions{})
	s.Must(err)
	s.Eventually("the webhook to be called", func() error {
		stored, err := s.Client.CoreV1().Pods(s.Namespace).Create(s.T.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(stored.Labels) > 0 {
			return errors.New("the pod keeps its labels")
		}
		return err
	})
}
