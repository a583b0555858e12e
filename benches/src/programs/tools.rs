//! One list of tools as each contestant's source code. The build script and the build rows both use it.

pub const CONTESTANTS: [&str; 6] = ["tool-core", "rmcp", "rig", "llm-tool", "anthropic", "floor"];

const DOC: &str = "Do one job for the customer. Use it when they ask for that job.";

/// An async tool that returns a `String`.
pub struct Spec {
    name: String,
    parameters: Vec<(&'static str, &'static str)>,
    pub body: String,
}

impl Spec {
    pub fn new(name: &str, parameters: &[(&'static str, &'static str)], body: &str) -> Self {
        Self { name: name.into(), parameters: parameters.into(), body: body.into() }
    }

    /// The name that the peers' macros give to the tool's type.
    fn type_name(&self) -> String {
        self.name[..1].to_uppercase() + &self.name[1..]
    }

    fn fields(&self) -> String {
        self.parameters.iter().map(|(name, kind)| format!("/// The {name} to work with.\n{name}: {kind},\n")).collect()
    }

    fn arguments_struct(&self, derives: &str) -> String {
        format!("#[derive(serde::Deserialize, {derives})]\nstruct {}Args {{\n{}}}\n", self.type_name(), self.fields())
    }

    fn pattern(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|(name, _)| *name).collect();
        format!("{}Args {{ {} }}", self.type_name(), names.join(", "))
    }

    fn function(&self, attribute: &str, parameters: &str) -> String {
        format!("/// {DOC}\n{attribute} async fn {}({parameters}) -> String {{\n{}\n}}\n", self.name, self.body)
    }

    fn plain_function(&self, derives: &str) -> String {
        let parameter = format!("{}: {}Args", self.pattern(), self.type_name());
        self.arguments_struct(derives) + &self.function("", &parameter)
    }
}

/// Tools of one to five parameters. Their types differ, so that the compiler cannot share one decoder among them.
pub fn varied(count: usize) -> Vec<Spec> {
    const NAMES: [&str; 5] = ["key", "query", "limit", "filter", "label"];
    const TYPES: [&str; 9] =
        ["String", "u32", "bool", "Option<String>", "f64", "Vec<String>", "i64", "Option<u32>", "Vec<i64>"];
    let spec = |index: usize| {
        let kind = |place: usize| TYPES[index * 7919 / TYPES.len().pow(place as u32) % TYPES.len()];
        let parameters: Vec<_> = (0..=index % NAMES.len()).map(|place| (NAMES[place], kind(place))).collect();
        let shown: String = parameters.iter().map(|(name, _)| format!(" {{{name}:?}}")).collect();
        Spec::new(&format!("task{index}"), &parameters, &format!("format!(\"done{shown}\")"))
    };
    (0..count).map(spec).collect()
}

/// The tools, and a `table` of them. Where there is no table to be had, `dispatch` is a `match`.
pub fn source(contestant: &str, specs: &[Spec]) -> String {
    let each = |write: &dyn Fn(&Spec) -> String| specs.iter().map(write).collect::<String>();
    let dispatch = |parameters: &str, name: &str, decode: &str| {
        let arms = each(&|spec| format!("{0:?} => {0}({decode}.ok()?).await,\n", spec.name));
        format!(
            "async fn dispatch({parameters}) -> Option<String> {{\nSome(match {name} {{\n{arms}_ => return None }})\n}}\n"
        )
    };
    match contestant {
        "tool-core" => format!(
            "{}fn table() -> tool_core::Toolset {{ tool_core::tools![{}] }}\n",
            each(&|spec| spec.function("#[tool_core::tool]", &spec.fields())),
            each(&|spec| format!("{}, ", spec.name)),
        ),
        "rmcp" => format!(
            "use rmcp::handler::server::{{router::tool::ToolRouter, wrapper::Parameters}};\n{}\
             struct Server {{ router: ToolRouter<Self> }}\n\
             #[rmcp::tool_router]\nimpl Server {{\n{}}}\n\
             #[rmcp::tool_handler(router = self.router)]\nimpl rmcp::ServerHandler for Server {{}}\n\
             fn table() -> Server {{ Server {{ router: Server::tool_router() }} }}\n",
            each(&|spec| spec.arguments_struct("schemars::JsonSchema")),
            each(&|spec| {
                let parameters = format!("&self, Parameters({}): Parameters<{}Args>", spec.pattern(), spec.type_name());
                spec.function("#[rmcp::tool]", &parameters)
            }),
        ),
        "rig" => format!(
            "{}fn table() -> rig::tool::ToolSet {{\nlet mut set = rig::tool::ToolSet::default();\n{}set\n}}\n",
            each(&|spec| format!(
                "/// {DOC}\n#[rig::rig_tool]\nasync fn {}({}) -> Result<String, rig::tool::ToolExecutionError> {{\nOk({})\n}}\n",
                spec.name,
                spec.fields(),
                spec.body,
            )),
            each(&|spec| format!("set.add_tool({});\n", spec.type_name())),
        ),
        "llm-tool" => format!(
            "{}fn table() -> llm_tool::ToolRegistry {{\nllm_tool::ToolRegistry::new(){}\n}}\n",
            each(&|spec| spec.function("#[llm_tool::llm_tool]", &spec.fields())),
            each(&|spec| format!(".with_tool({})", spec.type_name())),
        ),
        "anthropic" => format!(
            "use anthropic::types::messages::{{Tool, ToolUseBlock}};\n{}{}fn table() -> Vec<Tool> {{ vec![{}] }}\n",
            each(&|spec| spec.plain_function("schemars::JsonSchema")),
            dispatch("call: &ToolUseBlock", "call.name.as_str()", "call.parse_input()"),
            each(&|spec| format!(
                "Tool::for_type::<{}Args>({:?}).description({DOC:?}),\n",
                spec.type_name(),
                spec.name
            )),
        ),
        "floor" => {
            each(&|spec| spec.plain_function(""))
                + &dispatch("name: &str, arguments: &str", "name", "serde_json::from_str(arguments)")
        }
        other => panic!("{other} is not a contestant"),
    }
}
