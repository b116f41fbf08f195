// Command benchmark runs the stock DaemonSet controller and Baton in turn, each
// as a process of its own on a real API server, and prints one table. It reads
// /proc, and so needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/baton-k8s/baton/test/cluster/programs"
)

// settings are the command line.
type settings struct {
	scenarios   []string
	sizes       []int
	variants    []string
	rounds      int
	nodes       int
	manyNodes   []int
	pods        int
	foreignPods int
	daemonSets  int
	soak        time.Duration
	batonOnly   bool
	chart       string
}

type scenario struct {
	name, summary string
	run           func(context.Context, *settings, *report) error
}

var scenarios = []scenario{
	{"update", "surge one of three DaemonSets, add 50 nodes and restart, then the --variants, at each of --sizes", runUpdate},
	{"install", "a first install under BestEffort and under AtMostOne, at each of --sizes", runInstall},
	{"busy", "nodes join while an update uses the whole rate limit", runBusy},
	{"policies", "the update under each pod policy", runPolicies},
	{"prepull", "a delete-first update whose pulls take five times as long as a start", runPrePull},
	{"plan", "kubectl baton plan for four changes, at each of --sizes", runPlan},
	{"status", "kubectl baton status and wait among --pods, at the largest of --sizes", runStatus},
	{"foreign", "pods that belong to no DaemonSet, some of them churning", runForeign},
	{"many", "many DaemonSets in one namespace, at each of --many-nodes, then at rest beside --foreign-pods", runMany},
	{"beside", "what a managed update costs a DaemonSet that the stock controller keeps", runBeside},
	{"soak", "staged releases and churn for --soak, with Baton alone", runSoak},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func parse(args []string) (*settings, error) {
	s := &settings{}
	var names []string
	help := "What to run, separated by commas:"
	for _, known := range scenarios {
		names = append(names, known.name)
		help += fmt.Sprintf("\n  %-9s %s", known.name, known.summary)
	}
	flags := pflag.NewFlagSet("benchmark", pflag.ContinueOnError)
	flags.StringSliceVar(&s.scenarios, "scenarios", []string{"update"}, help+"\n  all       every one of these\n")
	flags.IntSliceVar(&s.sizes, "sizes", []int{500, 1000, 5000}, "Numbers of nodes for update, install, plan and status.")
	flags.StringSliceVar(&s.variants, "variants", variantNames(), "Other updates to compare Baton's plain one with.")
	flags.IntVar(&s.rounds, "rounds", 3, "How often update, policies, foreign and many repeat their turns. They report the medians.")
	flags.IntSliceVar(&s.manyNodes, "many-nodes", []int{20, 100}, "Numbers of nodes for many.")
	flags.IntVar(&s.pods, "pods", 150000, "Number of pods for status.")
	flags.IntVar(&s.nodes, "nodes", 1000, "Number of nodes for busy, policies, prepull and beside.")
	flags.IntVar(&s.foreignPods, "foreign-pods", 50000, "Number of pods for foreign and many.")
	flags.IntVar(&s.daemonSets, "daemonsets", 200, "Number of DaemonSets for many.")
	flags.DurationVar(&s.soak, "soak", 30*time.Minute, "Length of the soak.")
	flags.BoolVar(&s.batonOnly, "baton-only", false, "Leave out the stock controller's runs, and with them the ratios.")
	flags.StringVar(&s.chart, "chart", "", "SVG file to draw the figures of update in.")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	for i, name := range s.scenarios {
		s.scenarios[i] = strings.ToLower(strings.TrimSpace(name))
		if s.scenarios[i] != "all" && !slices.Contains(names, s.scenarios[i]) {
			return nil, fmt.Errorf("there is no scenario %q; use all or some of %s", name, strings.Join(names, ", "))
		}
	}
	if slices.Contains(s.scenarios, "all") {
		s.scenarios = names
	}
	for i, name := range s.variants {
		if s.variants[i] = strings.ToLower(strings.TrimSpace(name)); !slices.Contains(variantNames(), s.variants[i]) {
			return nil, fmt.Errorf("there is no variant %q; use some of %s", name, strings.Join(variantNames(), ", "))
		}
	}
	slices.Sort(s.sizes)
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; choose what to run with --scenarios", flags.Arg(0))
	case len(s.scenarios) == 0:
		return nil, errors.New("--scenarios is empty; see --help for the names")
	case slices.Min(slices.Concat([]int{s.rounds, s.nodes, s.pods, s.foreignPods, s.daemonSets}, s.sizes, s.manyNodes)) < 1:
		return nil, errors.New("--sizes, --rounds, --nodes, --many-nodes, --pods, --foreign-pods and --daemonsets must be 1 or more")
	case s.soak < shortestSoak:
		return nil, fmt.Errorf("--soak is %v; use %v or more", s.soak, shortestSoak)
	case s.chart != "" && (s.batonOnly || !slices.Contains(s.scenarios, "update")):
		return nil, errors.New("--chart draws both controllers in the scenario update; select it, and drop --baton-only")
	}
	return s, nil
}

func run(ctx context.Context, args []string) error {
	if len(args) == 2 && args[0] == bareCommand {
		return runBare(ctx, args[1])
	}
	s, err := parse(args)
	if err != nil {
		return err
	}
	// Built now, so that no figure includes the compiler.
	if _, err := programs.Find(ctx, programs.Pinned); err != nil {
		return err
	}
	if _, err := programs.Command(ctx, "baton-controller-manager"); err != nil {
		return err
	}
	r := &report{}
	for _, next := range scenarios {
		if !slices.Contains(s.scenarios, next.name) || ctx.Err() != nil {
			continue
		}
		log.Printf("%s: %s", next.name, next.summary)
		if failure := r.measure(next.name, func() error { return next.run(ctx, s, r) }); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", next.name, failure))
		}
	}
	fmt.Print(r.table())
	if err == nil && s.chart != "" {
		err = os.WriteFile(s.chart, []byte(chart(r.rows)), 0o644)
	}
	return errors.Join(err, r.verdict())
}
