export const findings = {
  Critical: "严重",
  Warning: "警告",
  "From the command line": "使用命令行",
  "and {n} more": "另有 {n} 项",
  "Show all": "显示全部",
  "See why": "查看原因",
  "See the messages": "查看消息",
  "Add binding": "添加绑定",
  Replay: "重放",
  "Declare it": "立即声明",
  "Lost-and-found": "失物招领",
  "See the connection": "查看连接",
  "See the largest queues": "查看最大的队列",
  Connections: "连接",
  "It is close to {similar}.": "它与 {similar} 很相近。",
  "The key {key} has no binding.": "路由键 {key} 没有绑定。",
  "{n} more share this route.": "另有 {n} 个对象使用同一路由。",
  "The dead-letter route of {name} leads nowhere": "{name} 的死信路由不通",
  "The alternate route of {name} leads nowhere": "{name} 的备用路由不通",
  "{n:stray is|strays are} waiting in {name}": "{name} 中有 {n} 条未路由的消息",
  "The exchange {exchange} could not route them.": "交换机 {exchange} 无法路由这些消息。",
  "Their keys have a route now, so they can be replayed.": "它们的路由键现在已有路由，可以重放了。",
  "Add the binding, and then replay them.": "请先添加绑定，再重放。",
  "{name} has dropped {n:message|messages}": "{name} 已丢弃 {n} 条消息",
  "Bind the key or correct the publisher. An alternate exchange would keep such messages.":
    "请绑定该路由键，或修正发布方。设置备用交换机可以保住这类消息。",
  "The exchange {exchange} does not exist.": "交换机 {exchange} 不存在。",
  "Declare it and bind a queue, or correct the name.": "请声明它并绑定队列，或改正名称。",
  "The exchange {exchange} routes to no queue.": "交换机 {exchange} 没有通向任何队列。",
  "Until a queue is bound, its messages go to the lost-and-found.": "绑定队列之前，消息会进入失物招领。",
  "{n:message|messages} from {name} in the lost-and-found": "失物招领中有 {n} 条来自 {name} 的消息",
  "{cause}.": "{cause}。",
  "Fix the cause and replay them, or discard them.": "请排除原因后重放，或将其丢弃。",
  "The lost-and-found has dropped {n:message|messages}": "失物招领已丢弃 {n} 条消息",
  "They passed its bounds. Replay or discard what it holds, and fix the routes that fill it.":
    "它们超出了保留上限。请重放或丢弃现有的消息，并修复出问题的路由。",
  "An argument of {name} is ignored": "{name} 有一个参数没有生效",
  "A message is looping in {name}": "{name} 中有消息在反复投递",
  "It has been requeued {n:time|times}.": "它已重新入队 {n} 次。",
  "Fix the consumer that returns it, or set a delivery limit and a retry delay.":
    "请修复退回它的消费者，或设置投递次数上限和重试延迟。",
  "{name} is growing and has no consumer": "{name} 正在积压，且没有消费者",
  "It has grown by {growth} in 10 minutes, to {n:message|messages}.": "10 分钟内增加了 {growth} 条，现有 {n} 条消息。",
  "Start its consumer, or unbind or delete the queue.": "请启动它的消费者，或解绑、删除该队列。",
  "They are dead letters from {queue}. See why they died, and replay them.":
    "这些是来自 {queue} 的死信，请查明原因后重放。",
  "A message of {name} has been unacked for {time}": "{name} 有一条消息已 {time}未确认",
  "If the consumer is stuck, close its connection, which requeues what it holds.":
    "如果消费者卡住了，关闭它的连接即可让消息重新入队。",
  "{argument} looks like {meant}.": "{argument} 可能是 {meant} 的笔误。",
  "Correct it in the application and declare it anew, or set it with a policy.":
    "请在应用中改正后重新声明，或改用策略来设置。",
  "{argument} is on a queue and belongs on an exchange, or the other way round.":
    "{argument} 放错了位置：队列的参数给了交换机，或者相反。",
  "{name} takes persistent messages and is not durable": "{name} 收到了持久化消息，但队列本身未持久化",
  "A restart loses them. Have the application declare it durable.":
    "重启后这些消息会丢失。请让应用将它声明为持久化队列。",
  "{name} is letting duplicates through": "{name} 漏过了重复消息",
  "It has no room for the ids of its whole window. Shorten x-dedup-window, or raise memory-budget.":
    "内存容不下整个去重窗口内的消息 ID。请缩短 x-dedup-window，或调高 memory-budget。",
  "{free} is free, and publishers are blocked below {limit}.": "剩余 {free}，低于 {limit} 时会阻塞发布方。",
  "Make room, or drain or purge the largest queues.": "请腾出空间，或者消费、清空最大的队列。",
  "The disk of {name} is full": "{name} 的磁盘已满",
  "The disk of {name} is nearly full": "{name} 的磁盘即将写满",
  "{n:publisher is|publishers are} blocked": "{n} 个发布方被阻塞",
  "They go on once the alarm clears. If it is for memory, raise memory-budget or look for a slow disk.":
    "告警解除后会自动恢复。若是内存告警，请调高 memory-budget，或检查磁盘是否过慢。",
  "{name} is blocked, and it also consumes": "{name} 已被阻塞，而它同时还在消费",
  "Its acks are not read either. Publish on one connection, and consume on another.":
    "它发出的确认也不会被读取。请将发布和消费放在不同的连接上。",
  "Messages on {name} have failed their checksums": "{name} 上有消息校验失败",
  "They are not delivered, and copies are kept in the data directory. Check the disk.":
    "这些消息不会被投递，副本保存在数据目录中。请检查磁盘。",
  "{n:connection|connections} opened and closed in a minute": "一分钟内建立又关闭了 {n} 个连接",
  "Look for a client that connects for each message, or is failing in a loop.":
    "请排查是否有客户端每发一条消息就连接一次，或在不断失败重连。",
  "Replicas within reach: {up} of {all}.": "{all} 个副本中有 {up} 个在线。",
  "{name} has not joined the cluster": "{name} 尚未加入集群",
  "{name} is cut off from the cluster": "{name} 已与集群失去联系",
  "It blocks publishers, and what it shows may be out of date. Start the other nodes, or mend the network.":
    "它会阻塞发布方，显示的信息也可能已过时。请启动其他节点，或修复网络。",
  "{name} is down": "{name} 已离线",
  "Start it, with an empty data directory if its disk is lost. If it is gone for good, remove it.":
    "请启动该节点；若磁盘已损坏，使用空的数据目录即可。若不再使用，请将其移出集群。",
  "{name} has stopped": "{name} 已停止服务",
  "It is a classic queue on {node}, which is down. Publishes to it are nacked until that node is back.":
    "它是位于 {node} 上的经典队列，而该节点已离线。节点恢复之前，发往它的消息会被拒绝（nack）。",
  "It elects a leader by itself once most of them hear one another.": "多数副本恢复通信后，会自动选出主副本。",
  "{name} is one failure from stopping": "{name} 再发生一次故障就会停止服务",
  "Bring back or add a node, and until then restart no other.": "请恢复或添加节点，在此之前不要重启其他节点。",
  "{name} lags on {n:queue|queues}": "{name} 上有 {n} 个队列的副本落后",
  "After a restart it catches up by itself. If the lag stays, look at its disk and its network.":
    "重启后它会自动追上。若持续落后，请检查它的磁盘和网络。",
  "{name} leads {n} of {total} quorum queues": "{total} 个仲裁队列中，有 {n} 个的主副本在 {name} 上",
  "A leader does most of a queue's work. Rebalance the cluster.": "队列的大部分工作由主副本承担。请重新均衡集群。",
};
