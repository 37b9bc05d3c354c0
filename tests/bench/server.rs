//! Benchmarks the requests that an editor sends to the language server.

use hotlens_tests::Client;
use serde_json::{Value, json};

use crate::Bench;
use crate::timing::{Timing, time_iterations};

pub const VIEWPORT_LINE_COUNT: u64 = 60;
const VISIBLE_LENS_COUNT: usize = 5;

impl Bench {
    pub fn request_visible_hints(&self, client: &mut Client) -> Vec<Value> {
        client.get_hints_in_range(self.file, self.line..self.line + VIEWPORT_LINE_COUNT)
    }

    /// Requests the visible hints after each refresh, as an editor does, until `predicate` accepts
    /// them.
    pub fn wait_for_visible_hints(
        &self,
        client: &mut Client,
        predicate: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let mut refresh_count = 0;
        client.received.clear();
        loop {
            if client.get_received_parameters("workspace/inlayHint/refresh").len() == refresh_count
            {
                client
                    .wait_for_message(|message| message["method"] == "workspace/inlayHint/refresh");
            }
            refresh_count = client.get_received_parameters("workspace/inlayHint/refresh").len();
            let visible_hints = self.request_visible_hints(client);
            if predicate(&visible_hints) {
                return visible_hints;
            }
        }
    }

    pub fn open_and_wait_for_counts(&self) -> Client {
        let mut client = Client::start(&self.project);
        client.open_document(self.file);
        self.wait_for_visible_hints(&mut client, |visible_hints| {
            visible_hints.iter().any(|hint| {
                hint["data"]["kind"] == "frequency" && hint["data"]["tone"] != "estimated"
            })
        });
        client
    }

    /// Times five server starts. Each server exits before the next starts. Returns the last client,
    /// once its server is idle.
    pub fn time_reopening(&self) -> Client {
        let mut last = None;
        let times = [(); 5].map(|()| {
            last = None;
            time_iterations(1, |_| last = Some(self.open_and_wait_for_counts())).median
        });
        self.print_row(
            "Reopening, to counts on screen",
            &Timing::from_durations(times.into()),
            None,
        );
        let mut client = last.unwrap();
        client.wait_until_idle();
        client
    }

    /// Times the server's requests. On entry, the file `profile` must contain `profiles[1]`.
    pub fn time_server_requests(
        &self,
        profile: &str,
        profiles: &[Vec<u8>; 2],
        peer_compile: &Timing,
        peer_counts: Option<&Timing>,
        peer_plan: Option<&Timing>,
    ) {
        let Bench { project, file, .. } = self;
        let mut clients = Vec::new();
        self.print_row(
            "First open, to counts on screen",
            &time_iterations(1, |_| clients.push(self.open_and_wait_for_counts())),
            Some(peer_compile),
        );
        clients[0].wait_until_idle();
        clients.clear();
        let client = &mut self.time_reopening();
        let mut visible_hints = self.request_visible_hints(client);
        let change = time_iterations(41, |iteration| {
            project.write_file(profile, &profiles[iteration % 2]);
            visible_hints = self.wait_for_visible_hints(client, |new| new != visible_hints);
        });
        self.print_row("Profile written, to fresh hints on screen", &change, peer_counts);
        let planned = time_iterations(21, |iteration| {
            project.write_file(profile, &profiles[(iteration + 1) % 2]);
            visible_hints = self.wait_for_visible_hints(client, |new| new != visible_hints);
            let (line, column) = self.call_position;
            assert!(client.get_hover(file, line, column - 1).to_string().contains("The plan"));
        });
        self.print_row("Profile written, to a hover with the new plan", &planned, peer_plan);
        let line_count = project.read_file(file).lines().count() as u64;
        let start_line = |iteration: usize| iteration as u64 * line_count / 200;
        self.print_row(
            "Hints for a screen",
            &time_iterations(200, |iteration| {
                _ = client.get_hints_in_range(
                    file,
                    start_line(iteration)..start_line(iteration) + VIEWPORT_LINE_COUNT,
                )
            }),
            None,
        );
        self.print_row(
            "Hover",
            &time_iterations(200, |iteration| {
                _ = client.get_hover(file, start_line(iteration) + 1, 8)
            }),
            None,
        );
        self.print_row(
            "Hints for the whole file",
            &time_iterations(5, |_| _ = client.get_hints(file)),
            None,
        );
        self.time_views(client, |iteration| project.write_file(profile, &profiles[iteration % 2]));
    }

    /// Times each view as the first request after a profile change, so that no result is cached.
    fn time_views(&self, client: &mut Client, mut rewrite: impl FnMut(usize)) {
        let file = self.file;
        let mut iterations = 0..;
        let document = json!({"textDocument": client.get_document_id(file)});
        let cursor = client.create_position_parameters(file, self.line, 0);
        let graphs = |client: &mut Client| {
            for kind in ["flow", "inlining", "calls"] {
                let mut parameters = cursor.clone();
                parameters["kind"] = kind.into();
                assert!(client.request_result("hotlens/graph", parameters)["dot"].is_string());
            }
        };
        let lenses = |client: &mut Client| {
            let lenses = client.request_result("textDocument/codeLens", document.clone());
            let visible_lenses = lenses.as_array().unwrap().iter().take(VISIBLE_LENS_COUNT);
            for lens in visible_lenses {
                client.request_result("codeLens/resolve", lens.clone());
            }
        };
        let heat =
            |client: &mut Client| _ = client.request_result("hotlens/heat", document.clone());
        let lists = |client: &mut Client| {
            _ = client.request_result("hotlens/hotSpots", json!({"limit": 50}))
        };
        let views = [
            ("Profile written, to the heat of the whole file", &heat as &dyn Fn(&mut Client)),
            ("Profile written, to the lenses on screen", &lenses),
            ("Profile written, to the side view's lists", &lists),
            ("Profile written, to all three graphs", &graphs),
        ];
        let mut visible_hints = self.request_visible_hints(client);
        for (label, send_request) in views {
            let timing = time_iterations(11, |_| {
                rewrite(iterations.next().unwrap());
                visible_hints = self.wait_for_visible_hints(client, |new| new != visible_hints);
                send_request(client);
            });
            self.print_row(label, &timing, None);
        }
        let typing = time_iterations(41, |_| {
            client.replace_lines(file, self.line..self.line, "\n");
            self.request_visible_hints(client);
        });
        self.print_row("A key pressed, to moved hints", &typing, None);
    }
}
